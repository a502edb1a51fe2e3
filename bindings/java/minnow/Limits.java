package minnow;

/**
 * Caps the resources that a model and its sessions may use. minnow_limits in minnow.h says what each limit counts. Each
 * setter returns this object, for chaining.
 */
public final class Limits {
    final long[] values = new long[6];

    public Limits rank(long max) { return with(0, max); }

    public Limits elements(long max) { return with(1, max); }

    public Limits nodes(long max) { return with(2, max); }

    public Limits nesting(long max) { return with(3, max); }

    public Limits trips(long max) { return with(4, max); }

    public Limits memory(long max) { return with(5, max); }

    private Limits with(int index, long max) {
        values[index] = max;
        return this;
    }
}
