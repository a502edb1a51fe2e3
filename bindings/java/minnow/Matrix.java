package minnow;

/** Holds an affine transform from a frame's coordinates to a tensor's. An image spans (0, 0) to (width, height). */
public final class Matrix {
    /** COVER and LETTERBOX keep the aspect ratio and centre the image. COVER crops it, and LETTERBOX pads it. */
    public enum Fit { STRETCH, COVER, LETTERBOX }

    final float[] entries;

    /** Creates the transform that maps (x, y) to (a x + b y + c, d x + e y + f). */
    public Matrix(float a, float b, float c, float d, float e, float f) { entries = new float[] {a, b, c, d, e, f}; }

    /** Returns the transform that rotates a whole frame clockwise, and fits it to a width and height. */
    public static Matrix fit(int frameWidth, int frameHeight, int width, int height, Fit how, float degrees) {
        return fit(new float[] {0, 0, frameWidth, frameHeight}, width, height, how, degrees, false);
    }

    /**
     * Returns the transform that rotates a crop (left, top, right, bottom) clockwise, optionally mirrors it left to
     * right, and fits it to a width and height.
     */
    public static Matrix fit(float[] crop, int width, int height, Fit how, float degrees, boolean mirrors) {
        if (crop.length != 4)
            throw new IllegalArgumentException("a crop has four numbers");
        Matrix matrix = new Matrix(0, 0, 0, 0, 0, 0);
        Native.fit(crop, degrees, mirrors, how.ordinal(), width, height, matrix.entries);
        return matrix;
    }

    /** Returns the inverse transform, which maps a model's boxes back to the frame. */
    public Matrix inverse() {
        Matrix matrix = new Matrix(entries[0], entries[1], entries[2], entries[3], entries[4], entries[5]);
        Native.invert(matrix.entries);
        return matrix;
    }

    /** Transforms the first {@code count} boxes in place. Each is four numbers: left, top, right and bottom. */
    public void mapBoxes(float[] boxes, int count) {
        if (count > boxes.length / 4)
            throw new IndexOutOfBoundsException("the array has no " + count + " boxes");
        Native.mapBoxes(entries, boxes, count);
    }
}
