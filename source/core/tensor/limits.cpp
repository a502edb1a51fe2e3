#include "core/tensor/limits.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl {
namespace {

struct Entry {
    std::string_view name;
    ModelLimits::Limit limit;
    std::string_view unit;
    int64_t ceiling = INT64_MAX;
};

constexpr Entry kEntries[] = {
    {"rank", &ModelLimits::rank, "axes in a tensor", kMaxRank},
    {"elements", &ModelLimits::elements, "elements in a tensor"},
    {"nodes", &ModelLimits::nodes, "nodes", INT32_MAX},
    {"nesting", &ModelLimits::nesting, "levels of graphs", 256},  // Each level takes some of the thread's stack.
    {"trips", &ModelLimits::trips, "loop iterations in a run"},
    {"memory", &ModelLimits::memory, "bytes of memory"},
};

}  // namespace

void ModelLimits::set(std::string_view name, int64_t value) {
    const Entry* entry = std::ranges::find(kEntries, name, &Entry::name);
    if (entry == std::end(kEntries)) {
        fail(Fault::InvalidArgument, "there is no limit \"{}\"; there are {}", name,
             joined(kEntries, ", ", [](const Entry& one) { return one.name; }));
    }
    if (value < 0) fail(Fault::InvalidArgument, "the limit \"{}\" cannot be {}", name, value);
    if (value > 0) this->*entry->limit = std::min(value, entry->ceiling);
}

void ModelLimits::expectTensor(DataType type, std::span<const int64_t> sizes) const {
    expectShape(sizes);
    expect(&ModelLimits::memory, bytesFor(type, countOf(sizes)));
}

void ModelLimits::expectShape(std::span<const int64_t> sizes) const {
    expect(&ModelLimits::rank, std::ssize(sizes));
    const int64_t count = countOf(sizes);
    expect(&ModelLimits::elements, count);
    if (count > 0) return;
    // Code still loops over the other axes of an empty tensor, and lists their offsets.
    Sizes others(sizes.begin(), sizes.end());
    std::erase(others, 0);
    expect(&ModelLimits::elements, countOf(others));
}

void ModelLimits::expectWeights(int64_t bytes, int64_t fileBytes) const {
    constexpr int64_t kFreeUses = 4;
    expect(&ModelLimits::memory, bytes - kFreeUses * fileBytes);
}

void ModelLimits::refuse(Limit limit, int64_t amount) const {
    const Entry& entry = *std::ranges::find(kEntries, limit, &Entry::limit);
    const std::string remedy =
        amount > entry.ceiling ? "" : formatted("; raise it with --limit {}=N, or in the model's limits", entry.name);
    fail(Fault::Limit, "it needs at least {} {}, and the limit \"{}\" is {}{}", amount, entry.unit, entry.name,
         this->*limit, remedy);
}

}  // namespace minnow::impl
