package org.apache.tvm;

import java.nio.ByteBuffer;

/**
 * A picture for an input that the project file declares as an image. It refers to the app's pixels
 * and copies none. One object can be set anew for each camera frame; it is not thread-safe.
 */
public final class Image {
  // The layout of `geometry`, which native code reads.
  private static final int ROW_STRIDE = 0;
  private static final int CHROMA_ROW_STRIDE = 1;
  private static final int CHROMA_PIXEL_STRIDE = 2;
  private static final int LEFT = 3;
  private static final int TOP = 4;
  private static final int WIDTH = 5;
  private static final int HEIGHT = 6;
  private static final int QUARTER_TURNS = 7;
  private static final int PLANE_STARTS = 8;

  private final int[] geometry = new int[PLANE_STARTS + 3];
  private int[] argb;
  private ByteBuffer y;
  private ByteBuffer u;
  private ByteBuffer v;
  private int width;
  private int height;

  /** An image with no pixels yet. */
  public Image() {}

  /** Pixels as {@code Bitmap.getPixels} gives them, row after row. Alpha is ignored. */
  public static Image argb(int[] pixels, int width, int height) {
    return new Image().setArgb(pixels, width, height);
  }

  /** The planes of a YUV_420_888 frame, as direct buffers, each read from its position. */
  public static Image yuv420(
      ByteBuffer y,
      ByteBuffer u,
      ByteBuffer v,
      int width,
      int height,
      int rowStride,
      int chromaRowStride,
      int chromaPixelStride) {
    return new Image()
        .setYuv420(y, u, v, width, height, rowStride, chromaRowStride, chromaPixelStride);
  }

  /** Like {@link #argb}, reusing this object. The crop and the rotation are reset. */
  public synchronized Image setArgb(int[] pixels, int width, int height) {
    long needed = (long) width * height;
    if (Checks.given(pixels, "pixels").length < needed
        || width < 1
        || height < 1
        || width > Integer.MAX_VALUE / 4) {
      throw new TVMException.InvalidArgument(
          "An array of "
              + pixels.length
              + " pixels cannot hold an image of "
              + width
              + " x "
              + height
              + ".");
    }
    reset(width, height, 4 * width);
    argb = pixels;
    return this;
  }

  /** Like {@link #yuv420}, reusing this object. The crop and the rotation are reset. */
  public synchronized Image setYuv420(
      ByteBuffer y,
      ByteBuffer u,
      ByteBuffer v,
      int width,
      int height,
      int rowStride,
      int chromaRowStride,
      int chromaPixelStride) {
    checkPlane("The Y plane", y, width, height, rowStride, 1);
    checkPlane(
        "The U plane", u, (width + 1) / 2, (height + 1) / 2, chromaRowStride, chromaPixelStride);
    checkPlane(
        "The V plane", v, (width + 1) / 2, (height + 1) / 2, chromaRowStride, chromaPixelStride);
    reset(width, height, rowStride);
    this.y = y;
    this.u = u;
    this.v = v;
    geometry[CHROMA_ROW_STRIDE] = chromaRowStride;
    geometry[CHROMA_PIXEL_STRIDE] = chromaPixelStride;
    geometry[PLANE_STARTS] = y.position();
    geometry[PLANE_STARTS + 1] = u.position();
    geometry[PLANE_STARTS + 2] = v.position();
    return this;
  }

  /** Uses only this part, given in the pixels' own coordinates, before any rotation. */
  public synchronized Image crop(int left, int top, int width, int height) {
    if (left < 0
        || top < 0
        || width < 1
        || height < 1
        || width > this.width - left
        || height > this.height - top) {
      throw new TVMException.InvalidArgument(
          "A crop of "
              + width
              + " x "
              + height
              + " at ("
              + left
              + ", "
              + top
              + ") does not lie inside the "
              + this.width
              + " x "
              + this.height
              + " image.");
    }
    geometry[LEFT] = left;
    geometry[TOP] = top;
    geometry[WIDTH] = width;
    geometry[HEIGHT] = height;
    return this;
  }

  /** Sets the clockwise turn that makes the picture upright, as CameraX reports it. */
  public synchronized Image rotate(int degrees) {
    if (degrees % 90 != 0) {
      throw new TVMException.InvalidArgument(
          "A rotation must be a multiple of 90 degrees, not " + degrees + ".");
    }
    geometry[QUARTER_TURNS] = degrees / 90 & 3;
    return this;
  }

  synchronized void fill(long pipeline, int input, long tensor) {
    if (width == 0) {
      throw new TVMException.InvalidArgument("The image has no pixels. Call setArgb or setYuv420.");
    }
    Native.fillImage(pipeline, input, tensor, argb, y, u, v, geometry);
  }

  private void reset(int width, int height, int rowStride) {
    argb = null;
    y = null;
    u = null;
    v = null;
    this.width = width;
    this.height = height;
    geometry[ROW_STRIDE] = rowStride;
    crop(0, 0, width, height).rotate(0);
  }

  /** Cameras end a plane right after its last sample, without the last row's padding. */
  private static void checkPlane(
      String name, ByteBuffer plane, int columns, int rows, int rowStride, int pixelStride) {
    if (!Checks.given(plane, name).isDirect()) {
      throw new TVMException.InvalidArgument(name + " must be a direct buffer.");
    }
    long rowBytes = (columns - 1L) * pixelStride + 1;
    if (columns < 1
        || rows < 1
        || pixelStride < 1
        || rowStride < rowBytes
        || plane.remaining() < (rows - 1L) * rowStride + rowBytes) {
      throw new TVMException.InvalidArgument(
          name
              + " has "
              + plane.remaining()
              + " bytes, which cannot hold "
              + columns
              + " x "
              + rows
              + " samples with a row stride of "
              + rowStride
              + " and a pixel stride of "
              + pixelStride
              + ".");
    }
  }
}
