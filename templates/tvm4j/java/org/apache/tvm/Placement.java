package org.apache.tvm;

/** Where a stage's model runs, and why. */
public final class Placement {
  private final String stage;
  private final Options.Device device;
  private final String reason;

  Placement(String stage, Options.Device device, String reason) {
    this.stage = stage;
    this.device = device;
    this.reason = reason;
  }

  public String stage() {
    return stage;
  }

  /** CPU or OPENCL. */
  public Options.Device device() {
    return device;
  }

  /** For people to read, such as "there is no OpenCL driver". */
  public String reason() {
    return reason;
  }

  @Override
  public String toString() {
    return stage + " runs on " + device + ": " + reason;
  }
}
