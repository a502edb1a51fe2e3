#include <cstring>
#include <optional>
#include <vector>

#include "fuzz/mutations.hpp"

namespace minnow::impl::fuzz {
namespace {

constexpr uint64_t kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5;

/// A field of a protobuf message. A length-delimited value that parses as a message is treated as one.
struct Field {
    uint64_t tag = 0;
    uint64_t number = 0;
    std::string bytes{};
    std::vector<Field> fields{};

    uint64_t kind() const { return tag % 8; }
};
using Fields = std::vector<Field>;

bool take(std::string_view& rest, uint64_t& number) {
    number = 0;
    for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
        const auto byte = static_cast<uint8_t>(rest[0]);
        rest.remove_prefix(1);
        number |= uint64_t{byte % 128U} << shift;
        if (byte < 128) return true;
    }
    return false;
}

std::string varint(uint64_t number) {
    return number < 128 ? std::string(1, static_cast<char>(number))
                        : static_cast<char>(number | 128) + varint(number >> 7);
}

Fields parse(std::string_view rest, int depth) {
    Fields fields;
    while (!rest.empty() && depth < 32) {
        Field& field = fields.emplace_back();
        if (!take(rest, field.tag) || field.tag < 8) return {};
        uint64_t length = field.kind() == kFixed64 ? 8 : field.kind() == kFixed32 ? 4 : 0;
        if (length == 0 &&
            !(field.kind() == kVarint ? take(rest, field.number) : field.kind() == kBytes && take(rest, length)))
            return {};
        if (length > rest.size()) return {};
        field.bytes = rest.substr(0, length);
        if (field.kind() == kBytes) field.fields = parse(field.bytes, depth + 1);
        if (!field.fields.empty()) field.bytes.clear();
        rest.remove_prefix(length);
    }
    return fields;
}

std::string serialize(const Fields& fields) {
    std::string message;
    for (const Field& field : fields) {
        const std::string bytes = field.bytes + serialize(field.fields);
        message += varint(field.tag);
        if (field.kind() == kVarint || field.kind() == kBytes)
            message += varint(field.kind() == kVarint ? field.number : bytes.size());
        message += bytes;
    }
    return message;
}

using Place = std::pair<Fields*, size_t>;

void collect(Fields& fields, std::vector<Place>& places) {
    for (size_t i = 0; i < fields.size(); ++i) {
        places.emplace_back(&fields, i);
        collect(fields[i].fields, places);
    }
}

}  // namespace

std::string mutateProtobuf(const std::string& message, Random& random) {
    Fields root = parse(message, 0);
    std::vector<Place> places;
    collect(root, places);
    if (places.empty()) return message;
    const auto [siblings, index] = places[random() % places.size()];
    Field& field = (*siblings)[index];
    std::erase_if(places, [&](const Place& place) { return (*place.first)[place.second].tag != field.tag; });
    const auto [others, chosen] = places[random() % places.size()];
    Field alike = (*others)[chosen];

    const auto way = random() % 6;
    if (way == 0) {
        siblings->erase(siblings->begin() + static_cast<ptrdiff_t>(index));
    } else if (way == 1) {
        siblings->insert(siblings->begin() + static_cast<ptrdiff_t>(index), random() % 2 == 0 ? field : alike);
    } else if (way > 2 && field.kind() == kVarint) {
        field.number = riskyNumber(static_cast<int64_t>(field.number), random);
    } else if (way > 2 && !field.bytes.empty() && field.bytes.size() % 8 == 0) {
        const int64_t number = riskyNumber(0, random);
        std::memcpy(&field.bytes[random() % field.bytes.size() / 8 * 8], &number, sizeof number);
    } else {
        field = std::move(alike);
    }
    return serialize(root);
}

}  // namespace minnow::impl::fuzz
