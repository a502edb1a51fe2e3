package minnow;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongToIntFunction;

/** A session's options, as in ScheduleConfig.hpp. Each call returns this. */
public final class Config {
    public enum Precision { HIGH, LOW }

    public enum Tuning { AUTO, NONE, FAST, WIDE, HEAVY }

    final List<LongToIntFunction> settings = new ArrayList<>();

    /** The first that the device has is used. Default: the CPU. */
    public Config backends(Backend... backends) {
        long[] numbers = new long[backends.length];
        for (int i = 0; i < backends.length; ++i) numbers[i] = backends[i].number;
        return with(config -> Native.setBackends(config, numbers));
    }

    public Config threads(int threads) { return with(config -> Native.setThreads(config, threads)); }

    public Config precision(Precision precision) {
        return with(config -> Native.setPrecision(config, precision.ordinal()));
    }

    /** Fail rather than let a node fall back from a GPU to the CPU. */
    public Config strict(boolean isStrict) { return with(config -> Native.setStrict(config, isStrict)); }

    public Config tuning(Tuning tuning) { return with(config -> Native.setTuning(config, tuning.ordinal())); }

    /** Keeps GPU programs and tuning results, for a quick start. */
    public Config cacheFile(File file) {
        return with(config -> Native.setCacheFile(config, Native.utf8(file.getPath())));
    }

    /** The first shape of a dynamic input. */
    public Config shape(String input, long... sizes) {
        long[] copy = sizes.clone();
        return with(config -> Native.setShape(config, Native.utf8(input), copy));
    }

    /** Once any is named, the session computes only these. Each is an output, or a tensor inside the source model. */
    public Config output(String name) { return with(config -> Native.addOutput(config, Native.utf8(name))); }

    /** After each run, the input takes the output. */
    public Config state(String input, String output) {
        return with(config -> Native.addState(config, Native.utf8(input), Native.utf8(output)));
    }

    /** Sessions with one seed draw the same sequence of noise in their random ops. */
    public Config seed(long seed) { return with(config -> Native.setSeed(config, seed)); }

    private Config with(LongToIntFunction setting) {
        settings.add(setting);
        return this;
    }
}
