#include <algorithm>

#include "cli/commands.hpp"
#include "cli/comparison.hpp"
#include "converter/onnx/tensors.hpp"

namespace minnow::impl::cli {
namespace {

namespace fs = std::filesystem;

bool print(const Interpreter& net, const Report& report, std::string_view beside) {
    for (const std::string& warning : report.warnings) warn(warning);
    printLine(formatted("{} beside {}, with a tolerance of {:g} of the largest value", report.device, beside,
                        report.tolerance));
    const std::vector<Interpreter::Port> outputs = net.outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
        printLine(formatted("  {:<5} output \"{}\": error {:.2g}",
                            report.errors[i] <= report.tolerance ? "ok" : "WRONG", outputs[i].name, report.errors[i]));
    }
    if (const std::optional<Divergence>& first = report.divergence) {
        printLine(formatted("they first part at node \"{}\": error {:.2g} in the kernel {}, which runs {}", first->node,
                            first->error, first->kernel, joined(first->fused)));
    } else if (!report.isRight()) {
        printLine("no kernel parts from the reference kernels");
    }
    return report.isRight();
}

std::vector<Tensor> readNumbered(const fs::path& folder, std::string_view kind) {
    std::vector<Tensor> tensors;
    for (fs::path path; fs::exists(path = folder / formatted("{}_{}.pb", kind, tensors.size()));)
        tensors.push_back(onnx::readTensor(path));
    return tensors;
}

bool checkFolder(const CheckOptions& options) {
    if (!options.inputs.files.empty()) throw UsageError("a folder brings its own inputs");
    const std::unique_ptr<Interpreter> net = openModel(fs::path(options.model) / "model.onnx", options.limits);
    std::vector<fs::path> sets;
    for (const fs::path& entry : fs::directory_iterator(options.model)) {
        if (entry.filename().string().starts_with("test_data_set_") && fs::is_directory(entry)) sets.push_back(entry);
    }
    if (sets.empty()) fail(Fault::InvalidArgument, "\"{}\" holds no folder test_data_set_N", options.model);
    std::ranges::sort(sets);
    bool isRight = true;
    for (const fs::path& set : sets) {
        const std::vector<Tensor> expected = readNumbered(set, "output");
        if (expected.empty()) fail(Fault::InvalidArgument, "\"{}\" holds no output_0.pb", set.string());
        isRight &= print(*net, compare(*net, options.config, readNumbered(set, "input"), expected, options.tolerance),
                         set.filename().string());
    }
    return isRight;
}

bool checkModel(const CheckOptions& options) {
    const std::unique_ptr<Interpreter> net = openModel(options.model, options.limits);
    ScheduleConfig config = options.config;
    const Inputs given = readInputs(*net, options.inputs, config);
    return print(*net, compare(*net, config, completeInputs(*net, config, given), {}, options.tolerance),
                 "the reference kernels");
}

}  // namespace

void check(const CheckOptions& options) {
    if (!(fs::is_directory(options.model) ? checkFolder(options) : checkModel(options)))
        throw std::runtime_error("the outputs differ");
}

}  // namespace minnow::impl::cli
