import com.example.demo.Demo;
import com.example.demo.tvm.Tensor;

/** A model that gives ids where the mask is set, and their negatives elsewhere. */
public final class SizeTests {
  public static void sizesAreInferredAndChecked() {
    long[] ids = {1, 2, 3, 4, 5, 6};
    boolean[] mask = {true, false, true, true, true, false};
    try (Demo demo = Demo.create()) {
      Tensor output = demo.run(ids, mask, 2).output();
      Check.equal(new long[] {2, 3}, output.shape());
      Check.equal(new long[] {1, -2, 3, 4, 5, -6}, output.toLongArray());
      Check.rejects("not a multiple of 4", () -> demo.run(ids, mask, 4));
      Check.rejects(
          "with {batch=2, length=3}, but its array has 4", () -> demo.run(ids, new boolean[4], 2));
      Check.rejects(
          "with {batch=3, length=2}, but it is bool[2, 3]",
          () -> demo.run(Tensor.of(ids, 3, 2), Tensor.of(mask, 2, 3)));
    }
  }
}
