import com.example.demo.Demo;
import com.example.demo.tvm.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;

/** Reading a 1x3x224x224 output, beside a plain copy out of a direct buffer. */
final class ReadOutput {
  public static void main(String[] args) {
    float[] values = new float[3 * 224 * 224];
    FloatBuffer plain =
        ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder()).asFloatBuffer();
    try (Demo demo = Demo.create()) {
      Tensor output = demo.run(values).output();
      Timing.print(
          Timing.medians(
              200,
              Timing.each(10, () -> plain.duplicate().get(values)),
              Timing.each(10, () -> output.copyTo(values)),
              Timing.each(10, () -> plain.duplicate().get(new float[values.length])),
              Timing.each(10, output::toFloatArray)));
    }
  }
}
