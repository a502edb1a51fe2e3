#include <cstring>
#include <stdexcept>
#include <vector>

#include "fuzz/mutations.hpp"

namespace minnow::impl::fuzz {
namespace {

using namespace flatbuffers;

struct Place {
    const uint8_t* at;
    ElementaryType type;
    const TypeTable* table;
    bool isList;

    bool isReference() const { return isList || type == ET_STRING || type == ET_SEQUENCE; }
    const uint8_t* target() const { return at + ReadScalar<uoffset_t>(at); }
};

struct Places final : IterationVisitor {
    void Field(size_t /*field*/, size_t /*set*/, ElementaryType type, bool isList, const TypeTable* table,
               const char* /*name*/, const uint8_t* at) override {
        if (at && lacksKind) throw std::invalid_argument("the walk cannot pass a union that has a value and no kind");
        lacksKind = type == ET_UTYPE && (!at || *at == 0);
        if (at) all.push_back({at, type, table, isList});
    }
    /// Collects only the first elements of a vector of scalars, since it may hold many weights.
    void Element(size_t index, ElementaryType type, const TypeTable* table, const uint8_t* at) override {
        if (index < 24 || type == ET_SEQUENCE) all.push_back({at, type, table, false});
    }

    std::vector<Place> all;
    bool lacksKind = false;
};

}  // namespace

int64_t riskyNumber(int64_t old, Random& random) {
    constexpr int64_t kEdges[] = {255,       1 << 16,          1 << 24,          INT32_MAX,
                                  INT32_MIN, int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62,
                                  INT64_MAX, INT64_MIN};
    switch (random() % 5) {
        case 0: return kEdges[random() % std::size(kEdges)];
        case 1: return static_cast<int64_t>(static_cast<uint64_t>(old) + random() % 3 - 1);
        case 2: return static_cast<int64_t>(random() % 200);
        default: return static_cast<int64_t>(random() % 12) - 3;
    }
}

void mutateTables(std::span<uint8_t> buffer, const TypeTable* root, Random& random) {
    Places places;
    try {
        IterateFlatBuffer(buffer.data(), root, &places);
    } catch (const std::invalid_argument&) {
        return;
    }
    if (places.all.empty()) return;
    const Place place = places.all[random() % places.all.size()];
    const auto writable = [&](const uint8_t* at) { return buffer.data() + (at - buffer.data()); };
    if (!place.isReference()) {
        int64_t number = 0;
        std::memcpy(&number, place.at, InlineSize(place.type, place.table));
        number = riskyNumber(number, random);
        if (place.type == ET_FLOAT) return WriteScalar(writable(place.at), static_cast<float>(number) / 2);
        std::memcpy(writable(place.at), &number, InlineSize(place.type, place.table));
    } else if (place.isList && random() % 2 == 0) {
        WriteScalar<uoffset_t>(writable(place.target()), random() % (ReadScalar<uoffset_t>(place.target()) + 2));
    } else {
        std::erase_if(places.all, [&](const Place& other) {
            return other.type != place.type || other.table != place.table || other.isList != place.isList ||
                   other.target() <= place.at;
        });
        if (!places.all.empty())
            WriteScalar<uoffset_t>(writable(place.at), places.all[random() % places.all.size()].target() - place.at);
    }
}

}  // namespace minnow::impl::fuzz
