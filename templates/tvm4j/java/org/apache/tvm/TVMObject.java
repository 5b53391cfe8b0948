package org.apache.tvm;

/** A native object. Those that Java has no class for can still be passed back to functions. */
public class TVMObject extends TVMValue {
  final Handle handle;

  /** Takes over the reference. */
  TVMObject(long pointer, String what) {
    super(null);
    handle = new Handle(this, pointer, what);
  }

  @Override
  public void close() {
    handle.close();
  }
}
