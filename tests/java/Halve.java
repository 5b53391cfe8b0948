package steps;

import com.example.demo.Demo;
import com.example.demo.tvm.Tensor;

/** A stage of the app's own, named by the project file. */
public final class Halve implements Demo.Between {
  @Override
  public Output run(Tensor features) {
    float[] values = features.toFloatArray();
    for (int i = 0; i < values.length; i++) {
      values[i] /= 2;
    }
    return new Output(Tensor.of(values, features.shape()), Tensor.of(new int[] {values.length}));
  }
}
