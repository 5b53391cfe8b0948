package org.apache.tvm;

/** Facts about the native library that these classes were built with. */
final class Build {
  static final String LIBRARY = "tvm4j";
  static final String ABIS = "arm64-v8a";
  static final String FINGERPRINT = "unbuilt";
  static final boolean OPENCL = false;

  private Build() {}
}
