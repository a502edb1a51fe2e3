package minnow;

import java.nio.ByteBuffer;

/** Refers to a frame's pixels, which start at the positions of direct buffers. One Image can serve every frame. */
public final class Image {
    /** The constants are in the order of minnow_pixel_format. */
    public enum Format { RGB, BGR, RGBA, BGRA, GRAY, NV21, NV12, I420 }

    /** Selects a YUV colour space. Full range is 0 to 255, as in JPEG, and limited range is 16 to 235, as in video. */
    public enum Yuv { BT601_FULL, BT601_LIMITED, BT709_FULL, BT709_LIMITED, BT2020_FULL, BT2020_LIMITED }

    final ByteBuffer[] planes = new ByteBuffer[3];
    /** This holds the format, width, height, chroma step and Yuv, then each plane's position, size and row stride. */
    final int[] fields = new int[14];

    /** Sets a frame whose planes follow each other in one buffer. A row stride of 0 means rows without padding. */
    public Image set(Format format, ByteBuffer pixels, int width, int height, int rowStride) {
        setPlane(0, pixels, rowStride);
        planes[1] = planes[2] = null;
        fields[10] = fields[13] = 0;
        return describe(format, width, height, 0);
    }

    /** Sets a frame in Android's YUV_420_888, from its planes, their row strides and the pixel stride of U and V. */
    public Image setYuv420(
        ByteBuffer y, ByteBuffer u, ByteBuffer v, int width, int height, int yStride, int uvStride, int uvStep) {
        setPlane(0, y, yStride);
        setPlane(1, u, uvStride);
        setPlane(2, v, uvStride);
        return describe(Format.I420, width, height, uvStep);
    }

    /** Sets the colour space of a YUV frame. The default is BT601_FULL. */
    public Image yuv(Yuv yuv) {
        fields[4] = yuv.ordinal();
        return this;
    }

    private Image describe(Format format, int width, int height, int chromaStep) {
        fields[0] = format.ordinal();
        fields[1] = width;
        fields[2] = height;
        fields[3] = chromaStep;
        return this;
    }

    private void setPlane(int plane, ByteBuffer buffer, int rowStride) {
        if (!buffer.hasRemaining())
            throw new IllegalArgumentException("the buffer has no bytes left; rewind it");
        planes[plane] = Native.direct(buffer);
        fields[5 + 3 * plane] = buffer.position();
        fields[6 + 3 * plane] = buffer.remaining();
        fields[7 + 3 * plane] = rowStride;
    }
}
