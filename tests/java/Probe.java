package org.apache.tvm;

import java.nio.ByteBuffer;

/** Lets tests see a buffer's address. */
public final class Probe {
  public static long address(ByteBuffer buffer) {
    return Native.address(buffer);
  }
}
