package minnow;

import java.nio.ByteBuffer;

/** A frame's pixels, in direct buffers from their positions on. One may be set again for each frame. */
public final class Image {
    /** In the order of minnow_pixel_format. */
    public enum Format { RGB, BGR, RGBA, BGRA, GRAY, NV21, NV12, I420 }

    /** Full range is 0 to 255, as in JPEG. Limited range is 16 to 235, as in video. */
    public enum Yuv { BT601_FULL, BT601_LIMITED, BT709_FULL, BT709_LIMITED, BT2020_FULL, BT2020_LIMITED }

    final ByteBuffer[] planes = new ByteBuffer[3];
    /** The format, width, height, chroma step and kind of YUV, then each plane's position, bytes and row stride. */
    final int[] numbers = new int[14];

    /** All planes, one after another. A row stride of 0 is tight. */
    public Image set(Format format, ByteBuffer pixels, int width, int height, int rowStride) {
        setPlane(0, pixels, rowStride);
        planes[1] = planes[2] = null;
        numbers[10] = numbers[13] = 0;
        return describe(format, width, height, 0);
    }

    /** Android's YUV_420_888, by its planes' row strides and the pixel stride of U and V. */
    public Image setYuv420(
        ByteBuffer y, ByteBuffer u, ByteBuffer v, int width, int height, int yStride, int uvStride, int uvStep) {
        setPlane(0, y, yStride);
        setPlane(1, u, uvStride);
        setPlane(2, v, uvStride);
        return describe(Format.I420, width, height, uvStep);
    }

    /** Default: BT601_FULL. */
    public Image yuv(Yuv yuv) {
        numbers[4] = yuv.ordinal();
        return this;
    }

    private Image describe(Format format, int width, int height, int chromaStep) {
        numbers[0] = format.ordinal();
        numbers[1] = width;
        numbers[2] = height;
        numbers[3] = chromaStep;
        return this;
    }

    private void setPlane(int plane, ByteBuffer buffer, int rowStride) {
        if (!buffer.hasRemaining())
            throw new IllegalArgumentException("the buffer has no bytes left; rewind it");
        planes[plane] = Native.direct(buffer);
        numbers[5 + 3 * plane] = buffer.position();
        numbers[6 + 3 * plane] = buffer.remaining();
        numbers[7 + 3 * plane] = rowStride;
    }
}
