package minnow;

import java.util.Arrays;

/** How frames become a model's input, in one pass that allocates nothing. Each option returns this. */
public final class ImageProcess {
    /** AUTO goes by which axis has as many elements as a pixel has channels, and is NCHW if both have. */
    public enum Layout { AUTO, NCHW, NHWC }

    public enum Sampling { BILINEAR, NEAREST }

    /** The format, layout, sampling, zero point, and whether it clamps. */
    private final int[] choices = new int[5];
    /** Four means, scales and paddings, and the step. */
    private final float[] amounts = {0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1};

    /** The tensor's: no YUV. Default: RGB. */
    public ImageProcess format(Image.Format format) { return choose(0, format.ordinal()); }

    public ImageProcess layout(Layout layout) { return choose(1, layout.ordinal()); }

    public ImageProcess sampling(Sampling sampling) { return choose(2, sampling.ordinal()); }

    /** A channel is (pixel - mean) * scale, for pixels from 0 to 255. Give one value for all channels, or one each. */
    public ImageProcess mean(float... values) { return set(0, values); }

    public ImageProcess scale(float... values) { return set(4, values); }

    /** The pixel outside the frame. */
    public ImageProcess padding(float... values) { return set(8, values); }

    /** The pixel outside the frame is the nearest on its edge, in place of the padding. */
    public ImageProcess clamps(boolean clamps) { return choose(4, clamps ? 1 : 0); }

    /** An 8-bit tensor gets the channel / step + zeroPoint, rounded. */
    public ImageProcess quantization(float step, int zeroPoint) {
        amounts[12] = step;
        return choose(3, zeroPoint);
    }

    /** Stretches the frame over the tensor. */
    public void convert(Image frame, Tensor tensor) { convert(frame, null, tensor, 0); }

    public void convert(Image frame, Matrix matrix, Tensor tensor) { convert(frame, matrix, tensor, 0); }

    /** Fills one picture of a batch. */
    public void convert(Image frame, Matrix matrix, Tensor tensor, int picture) {
        float[] entries = matrix == null ? null : matrix.entries;
        synchronized (tensor.session) {
            Native.check(
                Native.convert(frame.planes, frame.numbers, entries, choices, amounts, tensor.open(), picture));
        }
    }

    private ImageProcess choose(int place, int number) {
        choices[place] = number;
        return this;
    }

    private ImageProcess set(int first, float[] values) {
        if (values.length < 1 || values.length > 4)
            throw new IllegalArgumentException("give one to four values");
        if (values.length == 1)
            Arrays.fill(amounts, first, first + 4, values[0]);
        System.arraycopy(values, 0, amounts, first, values.length);
        return this;
    }
}
