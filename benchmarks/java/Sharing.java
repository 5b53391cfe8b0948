import com.example.demo.Demo;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.DoubleSupplier;

/** Four models, each behind a condition on `turn`, where 4 runs them all as one pipeline. */
final class Sharing {
  private static double call(Demo.Session session, int turn) {
    session.turn().ints().put(turn);
    return Timing.each(1, session::run).getAsDouble();
  }

  /** The median of twelve calls. */
  private static DoubleSupplier calls(Demo.Session session, int models, ExecutorService[] threads) {
    return () -> {
      double[] times = new double[12];
      for (int i = 0; i < times.length; i++) {
        int turn = i % models;
        times[i] =
            CompletableFuture.supplyAsync(() -> call(session, turn), threads[i % threads.length])
                .join();
      }
      return Timing.median(times);
    };
  }

  public static void main(String[] args) {
    ExecutorService[] four = new ExecutorService[4];
    java.util.Arrays.setAll(four, i -> Executors.newSingleThreadExecutor());
    ExecutorService[] one = {four[0]};
    try (Demo demo = Demo.create();
        Demo.Session session = demo.newSession()) {
      DoubleSupplier whole = () -> call(session, 4);
      DoubleSupplier parts =
          () -> call(session, 0) + call(session, 1) + call(session, 2) + call(session, 3);
      double[] sharing =
          Timing.medians(
              60, calls(session, 1, one), calls(session, 4, one), calls(session, 4, four));
      double[] chaining = Timing.medians(200, whole, parts);
      Timing.print(sharing[0], sharing[1], sharing[2], chaining[0], chaining[1]);
    } finally {
      java.util.Arrays.stream(four).forEach(ExecutorService::shutdown);
    }
  }
}
