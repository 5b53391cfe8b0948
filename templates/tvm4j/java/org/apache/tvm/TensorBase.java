package org.apache.tvm;

/** The name under which stock tvm4j passes tensors. Every one is a {@link Tensor}. */
public abstract class TensorBase extends TVMValue {
  TensorBase() {
    super(null);
  }

  /** Copies into a tensor of the same dtype and size, and returns it. */
  public abstract TensorBase copyTo(TensorBase target);
}
