package org.apache.tvm.sample;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Locale;
import org.apache.tvm.TVMType;
import org.apache.tvm.Tensor;
import org.apache.tvm.TensorSpec;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Compares one run's outputs with their references. */
final class SelfTest {
  static final String PASS = "pass";
  static final String FAIL = "fail";
  static final String NOT_CHECKED = "not checked";

  private SelfTest() {}

  /** A row for each output. */
  static JSONArray run(Subject subject, Reference reference) throws IOException, JSONException {
    subject.run(reference.inputs);
    JSONArray rows = new JSONArray();
    for (TensorSpec spec : subject.outputs()) {
      JSONObject row =
          check(
              subject.results().get(spec.name()),
              reference.outputs.optJSONObject(spec.name()),
              reference);
      rows.put(row.put("name", spec.name()));
    }
    return rows;
  }

  /** A pass needs one output that passed, and none that failed. */
  static String verdict(JSONArray rows) throws JSONException {
    String verdict = NOT_CHECKED;
    for (int i = 0; i < rows.length(); i++) {
      String status = rows.getJSONObject(i).getString("status");
      if (status.equals(FAIL)) {
        return FAIL;
      }
      verdict = status.equals(PASS) ? PASS : verdict;
    }
    return verdict;
  }

  private static JSONObject check(Tensor found, JSONObject entry, Reference reference)
      throws IOException, JSONException {
    if (entry == null) {
      return row(NOT_CHECKED, "There is no reference.");
    }
    String source = entry.getString("source");
    if (!entry.has("file")) {
      return found == null
          ? row(NOT_CHECKED, "Its stage is skipped for this input.")
          : row(FAIL, "Its stage ran, but was skipped in " + source + ".");
    }
    if (found == null) {
      return row(FAIL, "Its stage was skipped, but ran in " + source + ".");
    }
    Tensor wanted = reference.tensor(entry);
    if (!found.dtype().equals(wanted.dtype()) || !Arrays.equals(found.shape(), wanted.shape())) {
      return row(FAIL, "It is " + found + ", but " + wanted + " in " + source + ".");
    }
    double error = error(found, wanted);
    double allowed = isReal(wanted) ? entry.getDouble("tolerance") : 0;
    String detail =
        error == 0
            ? "The same as " + source + "."
            : String.format(
                Locale.US, "Error %.1e against %s; %.0e is allowed.", error, source, allowed);
    return row(error <= allowed ? PASS : FAIL, detail)
        .put("reference", source)
        .put("error", Double.isInfinite(error) ? JSONObject.NULL : error);
  }

  private static JSONObject row(String status, String detail) throws JSONException {
    return new JSONObject().put("status", status).put("detail", detail);
  }

  private static boolean isReal(Tensor tensor) {
    return tensor.dtype().toString().contains("float");
  }

  /** The largest difference over the largest value, or for integers the share that differ. */
  private static double error(Tensor found, Tensor wanted) {
    if (!isReal(wanted)) {
      byte[] first = found.internal();
      byte[] second = wanted.internal();
      int width = wanted.dtype().numOfBytes;
      double wrong = 0;
      for (int start = 0; start < first.length; start += width) {
        wrong +=
            ByteBuffer.wrap(first, start, width).equals(ByteBuffer.wrap(second, start, width))
                ? 0
                : 1;
      }
      return wrong / Math.max(1, wanted.size());
    }
    double[] values = reals(found);
    double[] expected = reals(wanted);
    double difference = 0;
    double largest = 1e-3;
    for (int i = 0; i < values.length; i++) {
      if (Double.isFinite(values[i]) && Double.isFinite(expected[i])) {
        difference = Math.max(difference, Math.abs(values[i] - expected[i]));
        largest = Math.max(largest, Math.abs(expected[i]));
      } else if (Double.compare(values[i], expected[i]) != 0) {
        return Double.POSITIVE_INFINITY;
      }
    }
    return difference / largest;
  }

  /** Empty unless the tensor holds floats. */
  static double[] reals(Tensor tensor) {
    if (tensor.dtype().equals(TVMType.FLOAT64)) {
      return tensor.toDoubleArray();
    }
    float[] narrow = isReal(tensor) ? tensor.toFloatArray() : new float[0];
    double[] wide = new double[narrow.length];
    for (int i = 0; i < wide.length; i++) {
      wide[i] = narrow[i];
    }
    return wide;
  }
}
