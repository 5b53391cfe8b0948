package org.apache.tvm;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Tensor memory that the garbage collector owns, and a count of what it cannot see. */
final class Memory {
  private static final int ALIGNMENT = 128;
  private static final long COLLECT_AFTER_BYTES = 64L << 20;

  /** The largest tensor that a buffer can hold. */
  static final int MAX_BYTES = Integer.MAX_VALUE - 2 * ALIGNMENT;

  private static WeakReference<Object> sinceCollection = new WeakReference<>(null);
  private static long unseenBytes;

  private Memory() {}

  /**
   * Zeroed and aligned. Only memory from allocateDirect is certain to outlive every slice of it on
   * every Android version, so no other kind is ever handed to the app.
   */
  static ByteBuffer allocate(int size) {
    Native.load();
    count(size);
    ByteBuffer block = ByteBuffer.allocateDirect(size + ALIGNMENT);
    int start = (int) (-Native.address(block) & (ALIGNMENT - 1));
    block.position(start).limit(start + size);
    return block.slice().order(ByteOrder.nativeOrder());
  }

  /** Small Java objects can hold much memory, so ask for a collection when none has come. */
  static void count(long bytes) {
    synchronized (Memory.class) {
      if (sinceCollection.get() == null) {
        sinceCollection = new WeakReference<>(new Object());
        unseenBytes = 0;
      }
      unseenBytes += bytes;
      if (unseenBytes < COLLECT_AFTER_BYTES) {
        return;
      }
      unseenBytes = 0;
    }
    System.gc();
    Cleanup.closeAbandoned();
  }

  /** Takes back bytes that were counted and then freed by hand. */
  static synchronized void discount(long bytes) {
    unseenBytes = Math.max(0, unseenBytes - bytes);
  }
}
