package org.apache.tvm;

/** Argument checks that throw from the SDK's own exception family. */
final class Checks {
  private Checks() {}

  static <T> T given(T value, String name) {
    if (value == null) {
      throw new TVMException.InvalidArgument(name + " is null.");
    }
    return value;
  }
}
