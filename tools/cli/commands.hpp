#pragma once

#include "cli/front_end.hpp"
#include "cli/inputs.hpp"
#include "converter/options.hpp"
#include "converter/yolo.hpp"
#include "quantizer/quantizer.hpp"

namespace minnow::impl::cli {

struct ConvertOptions {
    std::string model;
    std::string output;
    converter::Options converter;
    std::map<std::string, std::string> metadata{};  ///< Beside the model's own.
    std::optional<quantizer::Mode> weights{};
    int64_t block = 0;
    bool describes = false;
    std::optional<converter::YoloSettings> yolo{};
    std::string opList{};  ///< A file to write it to.
};

struct QuantizeOptions {
    std::string model;
    std::string output;
    quantizer::Options quantizer;
    ModelLimits limits{};
};

struct RunOptions {
    std::string model;
    InputOptions inputs;
    std::string outputFolder = ".";
    std::string labels;
    ScheduleConfig config;
    ModelLimits limits{};
};

struct CheckOptions {
    std::string model;  ///< Or a folder in the layout of ONNX's tests.
    InputOptions inputs;
    std::optional<double> tolerance;
    ScheduleConfig config;
    ModelLimits limits{};
};

struct InspectOptions {
    std::string model;
    bool json = false;
    ScheduleConfig config;
    ModelLimits limits{};
};

struct ProfileOptions {
    std::string model;
    InputOptions inputs;
    int runs = 20;
    std::string trace;
    bool json = false;
    ScheduleConfig config;
    ModelLimits limits{};
};

struct TuneOptions {
    static constexpr double kForEver = 1e9;

    std::string model;
    ScheduleConfig config{.backends = {minnow::Backend::Auto}, .tuning = Tuning::Heavy, .tuningSeconds = kForEver};
    ModelLimits limits{};
};

struct PrecompileOptions {
    std::string model;
    std::string output;
    std::vector<std::string> profiles{"baseline"};
    ScheduleConfig config;
    ModelLimits limits{};
};

/// Returns the size of the file.
size_t convertFile(const ConvertOptions& options);
void convert(const ConvertOptions& options);
quantizer::Report quantizeFile(const QuantizeOptions& options);
/// Draws a bar, some twenty times on its way.
void showProgress(std::string_view what, int64_t done, int64_t total);
void quantize(QuantizeOptions options);
void run(const RunOptions& options);
void check(const CheckOptions& options);
/// The inputs, outputs and metadata.
void printPorts(const Interpreter& net);
void inspect(const InspectOptions& options);
void profile(const ProfileOptions& options);
void tune(const TuneOptions& options);
void precompile(const PrecompileOptions& options);
void listDevices();

/// From flags such as "--backend=vulkan".
ScheduleConfig parseSessionFlags(std::vector<std::string> flags);
quantizer::Options parseQuantizerFlags(std::vector<std::string> flags);
/// The whole program. Returns its exit status.
int runCommandLine(int argc, char** argv);

}  // namespace minnow::impl::cli
