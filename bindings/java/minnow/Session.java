package minnow;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A model placed on a backend. Threads take turns at it, but for {@link #cancel} and {@link #trim}. */
public final class Session implements AutoCloseable {
    private final Interpreter net;  // It keeps the model's buffer alive.
    private final Map<Long, Tensor> tensors = new HashMap<>();
    private final Object closing = new Object();
    private long handle;

    Session(Interpreter net, long handle) {
        this.net = net;
        this.handle = handle;
    }

    /** The model's first. */
    public Tensor input() { return tensor(true, null); }

    public Tensor input(String name) { return tensor(true, Native.utf8(name)); }

    /** The model's first. */
    public Tensor output() { return tensor(false, null); }

    public Tensor output(String name) { return tensor(false, Native.utf8(name)); }

    /** Returns when the outputs are ready. */
    public synchronized void run() { Native.check(Native.run(open())); }

    /** From any thread. A run that has more to start throws with the code CANCELLED, and leaves the state alone. */
    public void cancel() {
        synchronized (closing) { Native.cancel(handle); }
    }

    /** Makes the state zeros, and empty where it grows. */
    public synchronized void resetState() { Native.check(Native.resetState(open())); }

    /** For onTrimMemory, from any thread. Frees the working memory, after the run in progress if there is one. */
    public void trim() {
        synchronized (closing) { Native.check(Native.trim(open())); }
    }

    /** The one that was chosen. */
    public synchronized Backend getBackend() {
        int number = Native.backend(open());
        for (Backend backend : Backend.values()) {
            if (backend.number == number)
                return backend;
        }
        throw new AssertionError(number);
    }

    public synchronized String getDevice() { return Native.text(Native.device(open())); }

    public synchronized long getWeightBytes() { return Native.weightBytes(open()); }

    /** At the present sizes, as are the FLOPs. */
    public synchronized long getActivationBytes() { return Native.activationBytes(open()); }

    public synchronized double getFlops() { return Native.flops(open()); }

    /** Each way in which it differs from what was asked for: a skipped backend, a fallback. */
    public synchronized List<String> getWarnings() { return Native.texts(index -> Native.warning(open(), index)); }

    /** Waits for a run in progress. Its tensors are closed with it. */
    @Override
    public synchronized void close() {
        synchronized (closing) {
            Native.closeSession(handle);
            handle = 0;
        }
    }

    long open() {
        if (handle == 0)
            throw new IllegalStateException("the session is closed");
        return handle;
    }

    private synchronized Tensor tensor(boolean isInput, byte[] name) {
        return tensors.computeIfAbsent(
            Native.checked(Native.tensor(open(), isInput, name)), own -> new Tensor(this, own));
    }
}
