package org.apache.tvm.tuner;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.UUID;

/** Keeps one offer of this server open with TVM's tracker, and reconnects when it can. */
final class Tracker implements Closeable {
  private static final int MAGIC = 0x2F271;
  private static final int PUT = 3;
  private static final int UPDATE_INFO = 5;
  private static final int GET_PENDING_MATCHKEYS = 7;
  private static final int TIMEOUT_MILLISECONDS = 5000;

  /** How many turns a client that was given the offer has to arrive. */
  private static final int PATIENCE = 5;

  private final Settings settings;
  private final int port;
  private final Server.Listener listener;
  private volatile Socket socket;
  private String offer;
  private int turnsTaken;
  private boolean complained;

  Tracker(Settings settings, int port, Server.Listener listener) {
    this.settings = settings;
    this.port = port;
    this.listener = listener;
  }

  /** Call this each turn while idle. Gives the key that the next client must have, or null. */
  String offer() {
    try {
      if (socket == null) {
        connect();
      }
      if (offer != null) {
        turnsTaken = ask("[" + GET_PENDING_MATCHKEYS + "]").contains(offer) ? 0 : turnsTaken + 1;
      }
      if (offer == null || turnsTaken > PATIENCE) {
        offer = settings.key + ":" + UUID.randomUUID();
        turnsTaken = 0;
        ask("[" + PUT + ", \"" + settings.key + "\", [" + port + ", \"" + offer + "\"], null]");
      }
    } catch (IOException failure) {
      if (!complained) {
        listener.note(
            "Waiting for the tracker at "
                + settings.trackerHost
                + ":"
                + settings.trackerPort
                + " ("
                + failure
                + ")");
      }
      complained = true;
      close();
      socket = null;
      offer = null;
    }
    return offer;
  }

  /** Each offer serves one session. */
  void spend() {
    offer = null;
  }

  private void connect() throws IOException {
    socket = new Socket();
    socket.connect(
        new InetSocketAddress(settings.trackerHost, settings.trackerPort), TIMEOUT_MILLISECONDS);
    socket.setSoTimeout(TIMEOUT_MILLISECONDS);
    Wire.writeInt(socket, MAGIC);
    if (Wire.read(socket, 4).getInt() != MAGIC) {
      throw new IOException("it is not a TVM tracker");
    }
    ask(
        "["
            + UPDATE_INFO
            + ", {\"key\": \"server:"
            + settings.key
            + "\", \"addr\": [null, "
            + port
            + "]}]");
    complained = false;
    listener.note("Registered with the tracker as " + settings.key);
  }

  private String ask(String json) throws IOException {
    Wire.writeText(socket, json);
    return Wire.readText(socket);
  }

  @Override
  public void close() {
    Wire.close(socket);
  }
}
