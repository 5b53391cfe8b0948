import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.function.DoubleSupplier;

/** Measuring, for the benchmarks. */
final class Timing {
  private Timing() {}

  /** Nanoseconds for each of {@code repeats} calls. */
  static DoubleSupplier each(int repeats, Runnable work) {
    return () -> {
      long start = System.nanoTime();
      for (int i = 0; i < repeats; i++) {
        work.run();
      }
      return (System.nanoTime() - start) / (double) repeats;
    };
  }

  /** Takes the measures in turn, so that drift touches all alike, and gives each one's median. */
  static double[] medians(int rounds, DoubleSupplier... measures) {
    double[][] samples = new double[measures.length][rounds];
    for (int round = -rounds / 2; round < rounds; round++) {
      for (int i = 0; i < measures.length; i++) {
        samples[i][Math.max(round, 0)] = measures[i].getAsDouble();
      }
    }
    return Arrays.stream(samples).mapToDouble(Timing::median).toArray();
  }

  static double median(double[] values) {
    double[] sorted = values.clone();
    Arrays.sort(sorted);
    return sorted[sorted.length / 2];
  }

  /** A figure from /proc/self/status, such as VmRSS. */
  static double megabytes(String key) {
    try {
      String status = new String(Files.readAllBytes(Paths.get("/proc/self/status")));
      return Double.parseDouble(status.split(key + ":\\s*")[1].split(" ")[0]) * 1024 / 1e6;
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  static void print(double... figures) {
    System.out.println(Arrays.toString(figures));
  }
}
