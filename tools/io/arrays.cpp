#include "io/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/os/mapping.hpp"
#include "core/ops/reference/reference.hpp"
#include "io/npy.hpp"
#include "io/zip.hpp"

namespace minnow::impl::io {
namespace {

std::optional<std::string> memberFor(const std::vector<std::string>& members, const Graph& graph, const Port& input) {
    const auto position = std::ranges::find(graph.inputs, input.name, &Port::name) - graph.inputs.begin();
    for (const std::string& name : {input.name + ".npy", formatted("arr_{}.npy", position)}) {
        if (std::ranges::count(members, name) > 0) return name;
    }
    return std::nullopt;
}

Tensor readMember(const std::filesystem::path& npz, const Graph& graph, const Port& input) {
    const std::vector<std::string> members = listZip(npz);
    const std::optional<std::string> member = members.size() == 1 ? members[0] : memberFor(members, graph, input);
    if (!member) {
        const auto show = [](const std::string& name) { return '"' + name.substr(0, name.rfind(".npy")) + '"'; };
        fail(Fault::InvalidArgument, "it has no array \"{}\"; it has {}", input.name,
             members.empty() ? "none" : joined(members, ", ", show));
    }
    const int64_t maxBytes = std::min<int64_t>(graph.limits.memory, PTRDIFF_MAX);
    return parseNpy(readZip(npz, *member, maxBytes));
}

/// Casts the array to `type`. A float may be rounded but must stay finite, and an integer must keep its value.
Tensor withType(Tensor array, DataType type, const std::string& input) {
    if (array.type() == type) return array;
    if (isFloat(array.type()) != isFloat(type))
        fail(Fault::InvalidArgument, "it holds {}, and input \"{}\" must be {}", nameOf(array.type()), input,
             nameOf(type));
    const Tensor* given = &array;
    Tensor result = reference::compute(Elementwise{Function::Cast, type}, {&given, 1});
    for (int64_t i = 0; i < array.count(); ++i) {
        if (isFloat(type) ? std::isfinite(array.real(i)) == std::isfinite(result.real(i))
                          : array.real(i) == result.real(i))
            continue;
        fail(Fault::InvalidArgument, "it holds the {} value {}, which does not fit the {} of input \"{}\"",
             nameOf(array.type()), array.real(i), nameOf(type), input);
    }
    return result;
}

bool lacksBatchAxis(const Sizes& sizes, const Shape& shape) {
    const auto fits = [](int64_t size, const Dim& wanted) { return !wanted.isNumber() || wanted == size; };
    return sizes.size() + 1 == shape.size() && fits(1, shape[0]) &&
           std::equal(sizes.begin(), sizes.end(), shape.begin() + 1, fits);
}

}  // namespace

bool isNpz(const std::filesystem::path& path) { return Bytes::map(path).text().starts_with("PK"); }

std::vector<const Port*> inputsIn(const std::filesystem::path& npz, const Graph& graph) {
    const auto members = about(formatted("cannot use \"{}\"", npz.string()), [&] { return listZip(npz); });
    std::vector<const Port*> inputs;
    for (const Port& input : graph.inputs) {
        if (!graph.states.contains(input.name) && memberFor(members, graph, input)) inputs.push_back(&input);
    }
    return inputs;
}

Tensor readArray(const std::filesystem::path& path, const Graph& graph, const Port& input) {
    const Bytes file = Bytes::map(path);
    const Value& wanted = graph.values[input.value];
    Tensor array = about(formatted("cannot use \"{}\"", path.string()), [&] {
        return withType(isNpz(path) ? readMember(path, graph, input) : parseNpy(file.text()), wanted.type, input.name);
    });
    if (Sizes sizes = array.sizes(); lacksBatchAxis(sizes, wanted.shape)) {
        sizes.insert(sizes.begin(), 1);
        array.setSizes(sizes);
    }
    return array;
}

}  // namespace minnow::impl::io
