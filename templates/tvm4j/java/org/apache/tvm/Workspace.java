package org.apache.tvm;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;

/**
 * Input and output tensors that are reused from run to run: the engine behind a generated Session.
 * While shapes stay the same, a run allocates nothing. Memory grows to the largest shapes seen.
 */
public final class Workspace implements AutoCloseable {
  /** A tensor whose memory outlasts changes of shape. */
  private static final class Slot {
    private static final byte[] ZEROS = new byte[4096];

    ByteBuffer storage;
    Tensor tensor;

    Tensor reshape(TVMType dtype, long[] shape) {
      int size = Tensor.byteSize(dtype, shape);
      if (storage == null || storage.capacity() < size) {
        storage = Memory.allocate(size);
      }
      tensor = Tensor.over(storage, dtype, shape);
      return tensor;
    }

    void erase() {
      while (storage.hasRemaining()) {
        storage.put(ZEROS, 0, Math.min(ZEROS.length, storage.remaining()));
      }
      storage.clear();
    }
  }

  private static final class FrameCleanup extends Cleanup {
    private final Frame frame;

    FrameCleanup(Workspace owner, Frame frame) {
      super(owner);
      this.frame = frame;
    }

    @Override
    void free() {
      frame.close();
    }
  }

  private final Cleanup cleanup;
  private final Pipeline pipeline;
  private final Frame frame;
  private final Outputs outputs;
  private final Slot[] inputSlots;
  private final Slot[] outputSlots;
  private final long[] sizes;
  private boolean closed;

  /** {@code sizes} has a value for each size that varies. */
  public Workspace(Pipeline pipeline, long... sizes) {
    this.pipeline = pipeline;
    frame = new Frame(pipeline.signature);
    cleanup = new FrameCleanup(this, frame);
    outputs = new Outputs(pipeline.signature);
    inputSlots = slots(pipeline.signature.inputs.size());
    outputSlots = slots(pipeline.signature.outputs.size());
    this.sizes = sizes.clone();
    Native.release(pipeline.handle.retain());
    reshapeInputs(sizes);
  }

  private static Slot[] slots(int count) {
    Slot[] slots = new Slot[count];
    for (int i = 0; i < count; i++) {
      slots[i] = new Slot();
    }
    return slots;
  }

  /** Whether a size already has this value. Lets a caller skip {@link #resize} with no garbage. */
  public synchronized boolean has(int size, long value) {
    return sizes[size] == value;
  }

  public synchronized void resize(long... values) {
    requireOpen();
    reshapeInputs(values);
    System.arraycopy(values, 0, sizes, 0, sizes.length);
  }

  public synchronized Tensor input(int index) {
    requireOpen();
    return inputSlots[index].tensor;
  }

  public synchronized void fill(int index, Image image) {
    requireOpen();
    pipeline.fill(frame, index, image);
  }

  /** The same object for every run. */
  public Outputs outputs() {
    return outputs;
  }

  public synchronized void run() {
    requireOpen();
    frame.clearOutputs();
    try {
      pipeline.run(frame);
    } finally {
      collect();
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    cleanup.close();
  }

  private void collect() {
    frame.copyTimes(outputs.nanoseconds);
    for (int i = 0; i < outputSlots.length; i++) {
      Slot slot = outputSlots[i];
      if (frame.wasDelivered(i)) {
        outputs.tensors[i] = slot.tensor;
        continue;
      }
      try (Tensor made = frame.takeOutput(i)) {
        if (made != null) {
          outputs.tensors[i] = made.copyTo(slot.reshape(made.dtype(), made.shape()));
          frame.setDestination(i, slot.tensor);
        } else if (outputs.tensors[i] != null) {
          // The app may have kept the buffer, which must not pass for this run's.
          outputs.tensors[i] = null;
          slot.erase();
        }
      }
    }
  }

  /** Checks every shape first, so that a refusal changes nothing. */
  private void reshapeInputs(long[] values) {
    Signature signature = pipeline.signature;
    Map<String, Long> named = Pipeline.sizes(signature.sizes.toArray(new String[0]), values);
    for (TensorSpec spec : signature.inputs) {
      Tensor.byteSize(spec.dtype(), spec.shape(named));
    }
    for (int i = 0; i < inputSlots.length; i++) {
      TensorSpec spec = signature.inputs.get(i);
      Slot slot = inputSlots[i];
      if (slot.tensor == null || !Arrays.equals(slot.tensor.shape(), spec.shape(named))) {
        frame.setInput(i, slot.reshape(spec.dtype(), spec.shape(named)));
      }
    }
  }

  private void requireOpen() {
    if (closed) {
      throw new TVMException.Closed("session");
    }
  }
}
