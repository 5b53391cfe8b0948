package org.apache.tvm.sample;

import android.os.Build;
import android.system.Os;
import android.system.OsConstants;
import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import org.apache.tvm.Function;
import org.apache.tvm.TVMException;
import org.json.JSONException;
import org.json.JSONObject;

/** Facts about the device and this process. */
final class Phone {
  private Phone() {}

  static JSONObject describe() throws JSONException {
    return new JSONObject()
        .put("model", Build.MANUFACTURER + " " + Build.MODEL)
        .put("android", Build.VERSION.RELEASE + " (API " + Build.VERSION.SDK_INT + ")")
        .put("abi", Build.SUPPORTED_ABIS[0])
        .put("page_size", Os.sysconf(OsConstants._SC_PAGESIZE));
  }

  /** The driver, or why there is none. */
  static String opencl() {
    try (Function describe = Function.getFunction("tvma.opencl.Describe")) {
      return describe == null ? "not part of this SDK" : describe.invoke().asString();
    } catch (TVMException failure) {
      return failure.getMessage();
    }
  }

  static double residentMegabytes() throws IOException {
    try (BufferedReader status = new BufferedReader(new FileReader("/proc/self/status"))) {
      for (String line = status.readLine(); line != null; line = status.readLine()) {
        if (line.startsWith("VmRSS:")) {
          return Long.parseLong(line.replaceAll("\\D", "")) / 1024.0;
        }
      }
    }
    throw new IOException("/proc/self/status has no VmRSS.");
  }
}
