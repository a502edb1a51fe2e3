#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::gpu {
namespace {

/// How many variants of each kernel are timed. A software driver's times say nothing, and it compiles slowly.
size_t breadthOf(Options::Tuning tuning, const DeviceInfo& device) {
    switch (tuning) {
        case Options::Tuning::None: return 1;
        case Options::Tuning::Fast: return 4;
        case Options::Tuning::Wide: return 16;
        case Options::Tuning::Heavy: return 64;
        default: return device.kind == DeviceInfo::Kind::Software ? 1 : 4;
    }
}

/// What a session's segments on one device have in common.
struct Setup {
    std::shared_ptr<Shared> shared;
    Limits limits;
    bool useImages;
    size_t breadth;
};

class GpuExecutable final : public Executable {
public:
    GpuExecutable(const Setup& setup, Schedule schedule, const Bindings& hints)
        : setup_(setup),
          device_(*setup.shared->device),
          schedule_(std::move(schedule)),
          hints_(hints),
          homes_(device_, setup.limits, schedule_, setup.useImages, hints) {
        Bindings sizes = hints;
        homes_.place(sizes);
        generatedFor_ = homes_.all();
        for (const Region& region : schedule_.regions) {
            if (product(region.output.layout.shape) != 0) kernels_.push_back(generate(region));
        }
        timed_ = setup.shared->tuner.tune(kernels_, setup.breadth, homes_, sizes);
    }

    void resize(const Bindings& bindings) override {
        commands_.reset();
        Bindings sizes = bindings;
        homes_.place(sizes);
        if (homes_.all() != generatedFor_) regenerate();

        Recording recording;
        uploads_.clear();
        downloads_.clear();
        for (StorageId id = 0; id < std::ssize(schedule_.storages); ++id) {
            const Storage& storage = schedule_.storages[id];
            const bool isInput = storage.kind == Storage::Kind::Input;
            const int64_t bytes = bytesFor(storage.type, product(storage.layout.shape).evaluate(sizes));
            if (bytes == 0 || (!isInput && storage.kind != Storage::Kind::Output)) continue;
            const int64_t offset = bytesFor(storage.type, Homes::startOf(id).evaluate(sizes));
            (isInput ? recording.uploads : recording.downloads).push_back({homes_.memoryOf(id), offset, bytes});
            (isInput ? uploads_ : downloads_).push_back(storage.value);
        }
        for (const Kernel& kernel : kernels_) {
            Launch launch = kernel.launch(*kernel.pipeline, kernel.chosen, homes_, sizes);
            if (launch.groups > 0) recording.launches.push_back(std::move(launch));
        }
        addresses_.resize(uploads_.size() + downloads_.size());
        commands_ = device_.record(recording);
    }

    void run(std::span<Tensor> tensors) override {
        const auto addressOf = [&](ValueId value) { return tensors[value].data(); };
        const auto middle = std::ranges::transform(uploads_, addresses_.begin(), addressOf).out;
        std::ranges::transform(downloads_, middle, addressOf);
        commands_->run({addresses_.begin(), middle}, {middle, addresses_.end()});
    }

    std::vector<KernelSummary> kernels() const override {
        std::vector<KernelSummary> list;
        const auto addTransfers = [&](Storage::Kind kind, const char* name) {
            list.insert(list.end(), std::ranges::count(schedule_.storages, kind, &Storage::kind), {name, {}});
        };
        addTransfers(Storage::Kind::Input, "upload");
        for (const Kernel& kernel : kernels_) list.push_back({kernel.name, kernel.region->nodes});
        addTransfers(Storage::Kind::Output, "download");
        return list;
    }

    Usage usage() const override { return {homes_.bytes(), timed_}; }

private:
    Kernel generate(const Region& region) const {
        Shared& shared = *setup_.shared;
        Generator generator(region, schedule_, homes_, shared.weights);
        const auto* creator = findCreator(shared.creators, region.op, schedule_.storages[region.output.storage].type);
        Design design = creator->create(generator, {hints_, device_.info().computeUnits});
        rankVariants(design.variants, setup_.limits);
        Kernel kernel{&region,
                      region.name(design.family),
                      generator.source(),
                      generator.resources(),
                      generator.arguments(),
                      std::move(design.variants)};
        kernel.source.body = design.body;

        const int64_t images = std::ranges::count(kernel.source.bindings, true, &Source::Binding::isImage);
        if (images > setup_.limits.images || std::ssize(kernel.resources) - images > setup_.limits.buffers) {
            throw RegionDeclined(region,
                                 formatted("the kernel {} needs more bindings than the device has", kernel.name));
        }
        if (kernel.variants.empty()) throw RegionDeclined(region, "the device's workgroups are too small");
        return kernel;
    }

    /// A storage has outgrown its image or moved to another buffer. The device compiles only the texts that differ.
    void regenerate() {
        generatedFor_.clear();
        for (Kernel& kernel : kernels_) {
            Kernel fresh = generate(*kernel.region);
            fresh.chosen = kernel.chosen;
            fresh.pipeline = &fresh.compile(device_, fresh.chosen);
            kernel = std::move(fresh);
        }
        generatedFor_ = homes_.all();
    }

    const Setup& setup_;
    Device& device_;
    Schedule schedule_;
    Bindings hints_;
    Homes homes_;
    std::vector<Home> generatedFor_;
    std::vector<Kernel> kernels_;
    int64_t timed_ = 0;
    std::vector<ValueId> uploads_;
    std::vector<ValueId> downloads_;
    std::vector<std::byte*> addresses_;
    std::unique_ptr<Commands> commands_;
};

class GpuBackend final : public Backend {
public:
    explicit GpuBackend(Setup setup) : setup_(std::move(setup)) {}

    std::string_view name() const override { return setup_.shared->api; }
    std::string deviceName() const override { return setup_.shared->device->info().name; }
    int64_t lanes() const override { return kLanes; }

    Refusal declines(const Graph& graph, const Node& node, const Bindings& hints) const override {
        if (Refusal refusal = noCreator(setup_.shared->creators, graph, node)) return refusal;
        std::vector<ValueId> touched = node.inputs;
        touched.push_back(node.outputs[0]);
        for (const ValueId id : touched) {
            const Value& value = graph.values[id];
            if (bytesFor(value.type, product(value.shape).evaluate(hints)) <= setup_.limits.bufferBytes) continue;
            return formatted("a tensor of shape {} is larger than a buffer can be", toText(value.shape));
        }
        return std::nullopt;
    }

    std::unique_ptr<Executable> compile(Schedule schedule, const Bindings& hints) override {
        return std::make_unique<GpuExecutable>(setup_, std::move(schedule), hints);
    }

private:
    Setup setup_;
};

}  // namespace

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options) {
    const DeviceInfo& info = shared->device->info();
    Limits limits = options.limits.value_or(info.limits);
    limits.bufferBytes = std::min<int64_t>(limits.bufferBytes, INT32_MAX);  // Kernels index with an int.
    const bool wantsImages =
        options.storage == Options::Storage::Auto ? info.prefersImages : options.storage == Options::Storage::Image;
    const size_t breadth = breadthOf(options.tuning, info);
    return std::make_unique<GpuBackend>(Setup{std::move(shared), limits, wantsImages && limits.images > 0, breadth});
}

}  // namespace minnow::impl::gpu
