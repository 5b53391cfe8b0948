package org.apache.tvm;

/** Every failure of the SDK and its runtime is one of these. */
public class TVMException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  TVMException(String message) {
    super(message);
  }

  /** An argument has the wrong name, type, size or value. The SDK is still usable. */
  public static final class InvalidArgument extends TVMException {
    private static final long serialVersionUID = 1L;

    InvalidArgument(String message) {
      super(message);
    }
  }

  /** An object was used after it was closed. */
  public static final class Closed extends TVMException {
    private static final long serialVersionUID = 1L;

    Closed(String what) {
      super("This " + what + " is closed.");
    }
  }

  /** The SDK cannot run on this device. The app can carry on without it. */
  public static final class Unsupported extends TVMException {
    private static final long serialVersionUID = 1L;

    Unsupported(String message) {
      super(message);
    }
  }
}
