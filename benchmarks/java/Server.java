import com.example.demo.Demo;
import com.example.demo.tvm.Options;
import com.example.demo.tvm.TVMType;
import com.example.demo.tvm.Tensor;
import com.example.demo.tvm.TensorSpec;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;

/**
 * Server THREADS SIZE... loads the runtime, loads the model and runs it once, then prints the
 * nanoseconds of each and the peak megabytes above an idle JVM. For each number that it then reads,
 * it times that many runs.
 */
final class Server {
  public static void main(String[] args) {
    Scanner requests = new Scanner(System.in);
    double idle = Timing.megabytes("VmRSS");
    long cold = System.nanoTime();
    // This loads the classes and the library, as importing ONNX Runtime does, but no model.
    Demo.create(new Options().loadOnFirstUse(true)).close();
    long start = System.nanoTime();
    try (Demo demo = Demo.create(new Options().threads(Integer.parseInt(args[0])))) {
      long loaded = System.nanoTime();
      Map<String, Tensor> inputs = new HashMap<>();
      for (TensorSpec spec : demo.inputs()) {
        long[] shape = spec.shape();
        Arrays.setAll(
            shape, axis -> shape[axis] < 0 ? Long.parseLong(args[1 + axis]) : shape[axis]);
        Tensor input = Tensor.empty(shape, spec.dtype());
        for (int i = 0; i < input.size(); i++) {
          if (spec.dtype().equals(TVMType.INT64)) {
            input.longs().put(i, 1);
          } else {
            input.floats().put(i, i % 97 / 97f);
          }
        }
        inputs.put(spec.name(), input);
      }
      double first = Timing.each(1, () -> demo.run(inputs)).getAsDouble();
      Timing.print(start - cold, loaded - start, first, Timing.megabytes("VmHWM") - idle);
      while (requests.hasNextInt()) {
        double[] times = new double[requests.nextInt()];
        Arrays.setAll(times, run -> Timing.each(1, () -> demo.run(inputs)).getAsDouble());
        Timing.print(times);
      }
    }
  }
}
