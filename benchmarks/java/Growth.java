import com.example.demo.Demo;
import java.util.Random;

/** Resident memory gained over a long stretch of work, after the same work has warmed the JVM. */
final class Growth {
  private static double over(int repeats, int warmUp, Runnable work) {
    Timing.each(warmUp, work).getAsDouble();
    double before = settled();
    Timing.each(repeats, work).getAsDouble();
    return settled() - before;
  }

  private static double settled() {
    System.gc();
    return Timing.megabytes("VmRSS");
  }

  public static void main(String[] args) {
    Random random = new Random(0);
    float[] x = new float[8];
    settled();
    try (Demo demo = Demo.create();
        Demo.Session session = demo.newSession(1)) {
      double reusing = over(100_000, 30_000, session::run);
      double simple = over(100_000, 100_000, () -> demo.run(x));
      double cycles =
          over(
              1000,
              1000,
              () -> {
                try (Demo other = Demo.create()) {
                  other.run(x);
                }
              });
      session.resize(20_000);
      session.run();
      double shapes =
          over(
              10_000,
              10_000,
              () -> {
                session.resize(1 + random.nextInt(20_000));
                session.run();
              });
      Timing.print(reusing, simple, cycles, shapes);
    }
  }
}
