import com.example.demo.Demo;
import java.lang.management.ManagementFactory;

/** Nanoseconds of a whole call in each form, then the bytes of garbage of a session's call. */
final class TrivialCall {
  public static void main(String[] args) {
    com.sun.management.ThreadMXBean threads =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    float[] in = new float[4];
    float[] out = new float[4];
    try (Demo demo = Demo.create();
        Demo.Session session = demo.newSession()) {
      Runnable reusing =
          () -> {
            session.x().copyFrom(in);
            session.run().output().copyTo(out);
          };
      double[] times =
          Timing.medians(
              100,
              Timing.each(2000, reusing),
              Timing.each(2000, () -> demo.run(in).output().toFloatArray()));
      long self = Thread.currentThread().getId();
      long before = threads.getThreadAllocatedBytes(self);
      for (int i = 0; i < 100_000; i++) {
        reusing.run();
      }
      Timing.print(times[0], times[1], (threads.getThreadAllocatedBytes(self) - before) / 1e5);
    }
  }
}
