// `minnow precompile`: stores a model's Vulkan shaders in it as SPIR-V, for a build with no shader compiler. It creates
// a session on a fake device for each device profile, and keeps every program that the session compiles.

#include "api/handles.hpp"
#include "backend/vulkan/pipelines.hpp"
#include "backend/vulkan/spirv.hpp"
#include "cli/commands.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::cli {
namespace {

/// This fake device runs nothing, and keeps the SPIR-V of every shader that it is asked to compile.
class Collector final : public gpu::Device {
public:
    Collector(const gpu::Profile& profile, Programs& programs)
        : info_{.api = "vulkan", .name = std::string(profile.name), .limits = profile.limits}, programs_(programs) {}

    const gpu::DeviceInfo& info() const override { return info_; }
    std::unique_ptr<gpu::Memory> createBuffer(int64_t /*bytes*/) override { return std::make_unique<gpu::Memory>(); }
    std::unique_ptr<gpu::Memory> createImage(int64_t /*width*/, int64_t /*height*/, DataType /*type*/) override {
        return createBuffer(0);
    }

    /// Returns the same pipeline for every shader, so that the autotuner has nothing to compare.
    const gpu::Pipeline& compile(const gpu::Source& source, const gpu::Workgroup& /*workgroup*/) override {
        const std::string glsl = vulkan::toGlsl(source);
        const std::string key = gpu::Cache::keyOf(glsl);
        const std::string& spirv = compiled_.get(key, [&] { return vulkan::compileToSpirv(glsl, false); });
        Tensor bytes(DataType::UInt8, {std::ssize(spirv)});
        spirv.copy(bytes.data<char>(), spirv.size());
        const std::scoped_lock lock(mutex_);
        programs_[key] = std::make_shared<const Tensor>(std::move(bytes));
        return pipeline_;
    }

    void save(std::span<const gpu::Pipeline* const> /*pipelines*/) override {}
    std::unique_ptr<gpu::Commands> record(const gpu::Recording& /*recording*/) override {
        return std::make_unique<Nothing>();
    }
    std::vector<double> time(const std::vector<gpu::Launch>& launches) override {
        return std::vector<double>(launches.size());
    }

private:
    struct Nothing final : gpu::Commands {
        void run(std::span<std::byte* const> /*uploads*/, std::span<std::byte* const> /*downloads*/) override {}
    };

    gpu::DeviceInfo info_;
    gpu::Pipeline pipeline_;
    OnceMap<std::string, std::string> compiled_;
    std::mutex mutex_;
    Programs& programs_;
};

/// Adds to `programs` the shaders that a session needs on a device of this profile, and a marker for the profile.
void collect(const std::shared_ptr<const Graph>& graph, Config config, const gpu::Profile& profile,
             Programs& programs) {
    config.gpu.profile = &profile;
    config.gpu.tuning = gpu::Options::Tuning::Fast;
    config.gpu.tuningSeconds = TuneOptions::kNoTimeLimit;
    std::vector<std::unique_ptr<Backend>> backends;
    const auto device =
        std::make_shared<gpu::Shared>(std::make_unique<Collector>(profile, programs), std::make_shared<gpu::Cache>());
    backends.push_back(gpu::createBackend(device, config.gpu));
    backends.push_back(cpu::createBackend(std::make_shared<cpu::Shared>(), {.threads = 1}));
    const Session session(graph, std::move(backends), config.session);
    programs[profile.markerOf(config.gpu.isLowPrecision)] = std::make_shared<const Tensor>(DataType::UInt8, Sizes{0});
}

}  // namespace

void precompile(const PrecompileOptions& options) {
    expectReplaceable(options.output, options.model);
    const std::unique_ptr<Interpreter> net = openModel(options.model, options.limits, options.output);
    std::set<std::string> optional;
    for (const Interpreter::Port& port : net->optionalInputs()) optional.insert(port.name);
    Graph stored = *graphWith(*net, optional);
    const auto config = detail::toHandle(options.config);
    const std::shared_ptr<const Graph> graph = net->handle()->graphFor(config->session);
    for (const std::string& name : options.profiles) {
        const auto profile = std::ranges::find(gpu::profiles(), name, &gpu::Profile::name);
        if (profile == gpu::profiles().end())
            throw UsageError(formatted("--profile takes {}, not \"{}\"",
                                       joined(gpu::profiles(), ", ", [](const gpu::Profile& one) { return one.name; }),
                                       name));
        collect(graph, *config, *profile, stored.programs);
    }
    const size_t bytes = saveModel(stored, options.output);
    int64_t count = 0;
    size_t size = 0;
    for (const auto& [key, program] : stored.programs) {
        count += program->count() > 0 ? 1 : 0;
        size += program->bytes();
    }
    printLine(formatted("wrote {} ({:.1f} MB, of which {} programs are {:.1f} MB)", options.output,
                        static_cast<double>(bytes) / 1e6, count, static_cast<double>(size) / 1e6));
}

}  // namespace minnow::impl::cli
