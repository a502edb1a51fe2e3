// The C functions minnow_config_*, which validate each option of a session and store it in a Config.
// include/minnow/ScheduleConfig.hpp says what the options do.

#include "api/handles.hpp"

using namespace minnow::impl;

namespace {

template <class Change>
minnow_status edit(minnow_config* config, Change change) {
    return guarded([&] { change(*required(config, "config")); });
}

}  // namespace

minnow_status minnow_config_create(minnow_config** config) {
    return guarded([&] {
        required(config, "result");
        *config = new minnow_config();
    });
}

void minnow_config_destroy(minnow_config* config) { delete config; }

minnow_status minnow_config_set_backends(minnow_config* config, const minnow_backend* backends, size_t count) {
    return edit(config, [&](Config& edited) {
        if (count == 0) fail(Fault::InvalidArgument, "the list of backends is empty");
        for (const minnow_backend backend : listOf(backends, count)) {
            if (!minnow_backend_name(backend))
                fail(Fault::InvalidArgument, "{} is no backend", static_cast<int>(backend));
        }
        edited.backends.assign(backends, backends + count);
    });
}

minnow_status minnow_config_set_device(minnow_config* config, int device) {
    return edit(config, [&](Config& edited) { edited.device = std::max(device, -1); });
}

minnow_status minnow_config_set_threads(minnow_config* config, int threads) {
    return edit(config, [&](Config& edited) {
        if (threads < 1) fail(Fault::InvalidArgument, "the number of threads must be at least 1, not {}", threads);
        edited.cpu.threads = threads;
    });
}

minnow_status minnow_config_set_cores(minnow_config* config, minnow_cores cores) {
    return edit(config, [&](Config& edited) {
        edited.cpu.usesAllCores = checkedEnum<bool>(cores, MINNOW_CORES_ALL, "choice of cores");
    });
}

minnow_status minnow_config_set_spin_microseconds(minnow_config* config, int microseconds) {
    return edit(config, [&](Config& edited) {
        if (microseconds < 0) fail(Fault::InvalidArgument, "the time to spin must be at least 0, not {}", microseconds);
        edited.cpu.spinMicroseconds = microseconds;
    });
}

minnow_status minnow_config_set_precision(minnow_config* config, minnow_precision precision) {
    return edit(config, [&](Config& edited) {
        edited.cpu.isLowPrecision = edited.gpu.isLowPrecision =
            checkedEnum<bool>(precision, MINNOW_PRECISION_LOW, "precision");
    });
}

minnow_status minnow_config_set_strict(minnow_config* config, int strict) {
    return edit(config, [&](Config& edited) { edited.session.strict = strict != 0; });
}

minnow_status minnow_config_set_tuning(minnow_config* config, minnow_tuning tuning) {
    return edit(config, [&](Config& edited) {
        edited.gpu.tuning = checkedEnum<gpu::Options::Tuning>(tuning, MINNOW_TUNING_HEAVY, "level of tuning");
    });
}

minnow_status minnow_config_set_tuning_seconds(minnow_config* config, double seconds) {
    return edit(config, [&](Config& edited) { edited.gpu.tuningSeconds = seconds; });
}

minnow_status minnow_config_set_progress(minnow_config* config, minnow_progress progress, void* context,
                                         void (*release)(void*)) {
    return guarded([&] {
        const std::shared_ptr<void> kept = owning(context, release);
        required(progress, "progress function");
        required(config, "config")->gpu.progress = [=](int64_t done, int64_t total) {
            return progress(kept.get(), done, total) != 0;
        };
    });
}

minnow_status minnow_config_set_cache_file(minnow_config* config, const char* path) {
    return edit(config, [&](Config& edited) { edited.cacheFile = required(path, "path"); });
}

minnow_status minnow_config_set_storage(minnow_config* config, minnow_storage storage) {
    return edit(config, [&](Config& edited) {
        edited.gpu.storage = checkedEnum<gpu::Options::Storage>(storage, MINNOW_STORAGE_BUFFER, "kind of storage");
    });
}

minnow_status minnow_config_set_instruction_set(minnow_config* config, const char* name) {
    return edit(config, [&](Config& edited) { edited.cpu.instructionSet = required(name, "name"); });
}

minnow_status minnow_config_set_shape(minnow_config* config, const char* input, const int64_t* sizes, size_t rank) {
    return edit(config, [&](Config& edited) {
        const auto shape = listOf(sizes, rank);
        edited.session.shapes[required(input, "name")].assign(shape.begin(), shape.end());
    });
}

minnow_status minnow_config_add_output(minnow_config* config, const char* name) {
    return edit(config, [&](Config& edited) { edited.session.outputs.emplace_back(required(name, "name")); });
}

minnow_status minnow_config_add_state(minnow_config* config, const char* input, const char* output) {
    return edit(config,
                [&](Config& edited) { edited.session.states[required(input, "input")] = required(output, "output"); });
}

minnow_status minnow_config_set_seed(minnow_config* config, uint64_t seed) {
    return edit(config, [&](Config& edited) { edited.session.seed = seed; });
}

minnow_status minnow_config_set_log(minnow_config* config, minnow_log log, void* context, void (*release)(void*)) {
    return guarded([&] {
        const std::shared_ptr<void> kept = owning(context, release);
        required(log, "log function");
        required(config, "config")->log = [=](minnow_log_level level, const std::string& message) {
            log(kept.get(), level, message.c_str());
        };
    });
}
