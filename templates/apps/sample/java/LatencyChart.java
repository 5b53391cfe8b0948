package org.apache.tvm.sample;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.ColorFilter;
import android.graphics.Paint;
import android.graphics.PixelFormat;
import android.graphics.Rect;
import android.graphics.drawable.Drawable;
import org.json.JSONArray;

/** A bar for each run, rising from zero, under a line at the slowest. */
final class LatencyChart extends Drawable {
  private final JSONArray times;
  private final Context context;
  private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG);

  LatencyChart(Context context, JSONArray times) {
    this.context = context;
    this.times = times;
  }

  @Override
  public void draw(Canvas canvas) {
    double slowest = 1e-6;
    for (int run = 0; run < times.length(); run++) {
      slowest = Math.max(slowest, times.optDouble(run));
    }
    Rect box = getBounds();
    float dp = context.getResources().getDisplayMetrics().density;
    float top = 18 * dp;
    paint.setColor(context.getColor(R.color.faint));
    paint.setTextSize(12 * dp);
    canvas.drawText(context.getString(R.string.milliseconds, slowest), 0, 13 * dp, paint);
    paint.setColor(context.getColor(R.color.line));
    canvas.drawRect(0, top - dp, box.right, top, paint);
    paint.setColor(context.getColor(R.color.accent));
    float step = box.width() / (float) times.length();
    for (int run = 0; run < times.length(); run++) {
      float height = (float) (times.optDouble(run) / slowest * (box.bottom - top));
      canvas.drawRect(run * step, box.bottom - height, (run + 0.7f) * step, box.bottom, paint);
    }
  }

  @Override
  public void setAlpha(int alpha) {
    paint.setAlpha(alpha);
  }

  @Override
  public void setColorFilter(ColorFilter filter) {
    paint.setColorFilter(filter);
  }

  @Override
  public int getOpacity() {
    return PixelFormat.TRANSLUCENT;
  }
}
