package org.apache.tvm.tuner;

import android.content.ComponentName;
import android.content.Context;
import android.content.Intent;
import android.content.ServiceConnection;
import android.os.IBinder;
import java.io.Closeable;
import java.io.IOException;

/** Starts each worker by binding its service, and unbinds so that Android does not restart it. */
final class ServiceLauncher implements Server.Launcher, ServiceConnection, Closeable {
  private final Context context;
  private boolean bound;

  ServiceLauncher(Context context) {
    this.context = context;
  }

  @Override
  public synchronized void launch(String[] arguments) throws IOException {
    close();
    // Android tells intents apart by their action, and not by their extras.
    Intent intent =
        new Intent(context, WorkerService.class)
            .setAction(arguments[0])
            .putExtra(WorkerService.ARGUMENTS, arguments);
    bound = context.bindService(intent, this, Context.BIND_AUTO_CREATE | Context.BIND_IMPORTANT);
    if (!bound) {
      throw new IOException("Android refused to start the worker's service");
    }
  }

  @Override
  public void onServiceConnected(ComponentName name, IBinder service) {}

  @Override
  public void onServiceDisconnected(ComponentName name) {
    close();
  }

  @Override
  public synchronized void close() {
    if (bound) {
      context.unbindService(this);
    }
    bound = false;
  }
}
