package org.apache.tvm;

/** One reference to a native object. A call takes its own, so closing during a call is safe. */
final class Handle extends Cleanup {
  private final String what;
  private long pointer;

  Handle(Object owner, long pointer, String what) {
    super(owner);
    this.pointer = pointer;
    this.what = what;
  }

  /** Returns a new reference, for {@link Native#release}. */
  synchronized long retain() {
    if (pointer == 0) {
      throw new TVMException.Closed(what);
    }
    Native.retain(pointer);
    return pointer;
  }

  @Override
  synchronized void free() {
    Native.release(pointer);
    pointer = 0;
  }
}
