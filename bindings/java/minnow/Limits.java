package minnow;

/** What a model and its sessions may ask of the process, as minnow_limits in minnow.h. Each call returns this. */
public final class Limits {
    final long[] values = new long[6];

    public Limits rank(long most) { return with(0, most); }

    public Limits elements(long most) { return with(1, most); }

    public Limits nodes(long most) { return with(2, most); }

    public Limits nesting(long most) { return with(3, most); }

    public Limits trips(long most) { return with(4, most); }

    public Limits memory(long most) { return with(5, most); }

    private Limits with(int index, long most) {
        values[index] = most;
        return this;
    }
}
