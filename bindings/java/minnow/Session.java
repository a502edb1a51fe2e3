package minnow;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Runs a model on a backend. Calls from several threads are serialized, except {@link #cancel} and {@link #trim}. */
public final class Session implements AutoCloseable {
    private final Interpreter net;  // This reference keeps the model's buffer alive.
    private final Map<Long, Tensor> tensors = new HashMap<>();
    private final Object closing = new Object();
    private long handle;

    Session(Interpreter net, long handle) {
        this.net = net;
        this.handle = handle;
    }

    /** Returns the model's first input. */
    public Tensor input() { return tensor(true, null); }

    public Tensor input(String name) { return tensor(true, Native.utf8(name)); }

    /** Returns the model's first output. */
    public Tensor output() { return tensor(false, null); }

    public Tensor output(String name) { return tensor(false, Native.utf8(name)); }

    /** Runs the model, and returns when the outputs are ready. */
    public synchronized void run() { Native.check(Native.run(open())); }

    /**
     * Stops a run in progress, from any thread. The run throws with the code CANCELLED and leaves the state as it was,
     * unless all its work has already started, in which case it finishes normally.
     */
    public void cancel() {
        synchronized (closing) { Native.cancel(handle); }
    }

    /**
     * Resets the state to the model's initial values or to zeros. A state that grows, such as a KV cache, is emptied.
     */
    public synchronized void resetState() { Native.check(Native.resetState(open())); }

    /** Frees the working memory, after any run in progress. Any thread may call it, as from onTrimMemory. */
    public void trim() {
        synchronized (closing) { Native.check(Native.trim(open())); }
    }

    /** Returns the backend that was chosen for this session. */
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

    /** Returns the memory of the activations. Like {@link #getFlops}, it depends on the current input shapes. */
    public synchronized long getActivationBytes() { return Native.activationBytes(open()); }

    public synchronized double getFlops() { return Native.flops(open()); }

    /** Returns a warning for each way in which the session differs from its Config, such as a fallback to the CPU. */
    public synchronized List<String> getWarnings() { return Native.texts(index -> Native.warning(open(), index)); }

    /** Waits for any run in progress, and then frees the session and its tensors. */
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
