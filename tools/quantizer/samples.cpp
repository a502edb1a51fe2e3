#include "quantizer/samples.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include "io/arrays.hpp"
#include "io/decoded_image.hpp"
#include "io/files.hpp"
#include "io/port_info.hpp"

namespace minnow::impl::quantizer {
namespace {

namespace fs = std::filesystem;

std::string stemOf(std::string input) {
    std::ranges::replace(input, '/', '_');
    return input;
}

fs::path fileFor(const fs::path& folder, const std::string& input) {
    for (const fs::path& path : fs::directory_iterator(folder)) {
        if (path.stem() == stemOf(input)) return path;
    }
    fail(Fault::InvalidArgument, "it holds no {}.npy", stemOf(input));
}

/// Returns the input's first size if that is fixed or given, or 1 for an image input. Otherwise it returns 0, since
/// that axis may not be a batch.
int64_t batchSizeOf(const Graph& graph, const Port& input, const InputShapes& shapes) {
    const Shape& shape = graph.values[input.value].shape;
    if (shape.empty()) return 0;
    if (shape[0].isNumber()) return shape[0].number();
    const auto given = shapes.find(input.name);
    return given != shapes.end() ? given->second[0] : shape.size() >= 4 ? 1 : 0;
}

/// Returns the number of batches into which the arrays are split. It is 1 unless all arrays agree on it.
int64_t batchesIn(const Sample& arrays, const Graph& graph, const InputShapes& shapes) {
    std::set<int64_t> counts;
    for (size_t i = 0; i < arrays.size(); ++i) {
        const int64_t batch = arrays[i].sizes().empty() ? 0 : batchSizeOf(graph, graph.requiredInputs()[i], shapes);
        counts.insert(batch > 0 && arrays[i].sizes()[0] % batch == 0 ? arrays[i].sizes()[0] / batch : 1);
    }
    return counts.size() == 1 ? std::max<int64_t>(*counts.begin(), 1) : 1;
}

Sample batchOf(const Sample& arrays, int64_t index, int64_t count) {
    Sample sample;
    for (const Tensor& array : arrays) {
        Sizes sizes = array.sizes();
        if (count > 1) sizes[0] /= count;
        Tensor& part = sample.emplace_back(array.type(), sizes);
        std::memcpy(part.data(), array.data() + index * part.bytes(), part.bytes());
    }
    return sample;
}

}  // namespace

Samples::Samples(const Graph& graph, const Options& options) : graph_(graph), options_(options) {
    if (!fs::is_directory(options.calibration))
        fail(Fault::InvalidArgument, "there is no calibration folder \"{}\"", options.calibration);
    std::set<fs::path> sources;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(options.calibration, fs::directory_options::follow_directory_symlink)) {
        if (entry.is_directory()) continue;
        // An archive that is named after an input holds only that input of its folder's sample.
        const auto isFor = [&](const Port& input) { return entry.path().stem() == stemOf(input.name); };
        const bool isArchive = io::hasExtension(entry, ".npz") && std::ranges::none_of(graph.requiredInputs(), isFor);
        sources.insert(graph.requiredInputs().size() == 1 || isArchive ? entry.path() : entry.path().parent_path());
    }
    if (sources.empty()) fail(Fault::InvalidArgument, "the calibration folder \"{}\" is empty", options.calibration);
    sources_.assign(sources.begin(), sources.end());
}

Tensor Samples::read(const fs::path& source, const Port& port) {
    const Value& input = graph_.values[port.value];
    const fs::path path = fs::is_directory(source) ? fileFor(source, port.name) : source;
    if (!io::isImage(path)) {
        if (path == source && graph_.requiredInputs().size() > 1 &&
            io::inputsIn(path, graph_).size() < graph_.requiredInputs().size())
            fail(Fault::InvalidArgument, "it does not hold an array for each input");
        Tensor array = io::readArray(path, graph_, port);
        if (std::ranges::any_of(array.reals(), [](double x) { return std::isnan(x); }))
            fail(Fault::InvalidArgument, "it holds NaN");
        return array;
    }
    if (!std::exchange(hasSeenImage_, true) && isFloat(input.type) && !options_.normalization.isGiven())
        options_.warn(
            "images go in with values from 0 to 1. If the model expects others, give --mean and --std (in Python, "
            "`mean` and `std`)");
    const auto given = options_.shapes.find(port.name);
    return io::readImage(path, graph_, port, given == options_.shapes.end() ? io::sizesOf(graph_, port) : given->second,
                         options_.normalization);
}

void Samples::forEach(std::string_view what, const std::function<bool(Sample)>& take) {
    bool goesOn = true;
    for (auto source = sources_.begin(); goesOn && source != sources_.end();) {
        try {
            Sample arrays;
            for (const Port& port : graph_.requiredInputs()) arrays.push_back(read(*source, port));
            for (int64_t i = 0, count = batchesIn(arrays, graph_, options_.shapes); goesOn && i < count; ++i)
                goesOn = take(batchOf(arrays, i, count));
            ++source;
        } catch (const Error& error) {
            options_.warn(formatted("skipped \"{}\": {}", source->string(), error.what()));
            source = sources_.erase(source);
        }
        if (!what.empty() && !sources_.empty())
            options_.progress(what, source - sources_.begin(), std::ssize(sources_));
    }
    if (!sources_.empty()) return;
    fail(Fault::InvalidArgument, "the calibration folder \"{}\" holds nothing that the model can take. It needs {}",
         options_.calibration,
         graph_.requiredInputs().size() == 1
             ? formatted("{} images, or .npy or .npz files", io::kImageFormats)
             : "an .npz file or a folder for each sample, with " +
                   joined(graph_.requiredInputs(), ", ", [](const Port& port) { return stemOf(port.name) + ".npy"; }));
}

}  // namespace minnow::impl::quantizer
