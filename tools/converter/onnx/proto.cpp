#include "converter/onnx/proto.hpp"

#include <protozero/pbf_reader.hpp>
#include <utility>

#include "core/base/error.hpp"

namespace minnow::impl::onnx {
namespace {

using WireType = protozero::pbf_wire_type;

template <class T>
constexpr WireType kWireType = std::is_integral_v<T>       ? WireType::varint
                               : std::is_same_v<T, float>  ? WireType::fixed32
                               : std::is_same_v<T, double> ? WireType::fixed64
                                                           : WireType::length_delimited;

/// Decodes the numbers that fill `bytes`, which need no alignment, and passes each to `use`.
template <class Number>
void forEachNumber(std::string_view bytes, const auto& use) {
    for (const char *next = bytes.data(), *end = next + bytes.size(); next != end;) {
        if constexpr (std::is_integral_v<Number>) {
            use(static_cast<Number>(protozero::decode_varint(&next, end)));
        } else {
            if (end - next < ptrdiff_t{sizeof(Number)}) throw protozero::end_of_buffer_exception();
            use(*protozero::const_fixed_iterator<Number>(std::exchange(next, next + sizeof(Number))));
        }
    }
}

/// One field on the wire. A message's `fields` offers it each member, and it stores its value in the one that has its
/// number. Protobuf's rules hold: the last scalar wins, a nested message that repeats is merged, a list of numbers may
/// be packed or not, and a field with an unknown number or the wrong wire type is skipped.
struct WireField {
    const ModelLimits& limits;
    int64_t& allocated;
    int depth;
    uint32_t number;
    WireType type;
    std::string_view bytes;  ///< The value's encoding, without its tag and length.

    const WireField& operator()(uint32_t wanted, auto& member) const {
        if (wanted == number) store(member);
        return *this;
    }

    template <class T>
    void store(T& member) const {
        if (type != kWireType<T>) return;
        if constexpr (std::is_arithmetic_v<T>) {
            forEachNumber<T>(bytes, [&](T value) { member = value; });
        } else if constexpr (std::is_same_v<T, std::string_view>) {
            member = bytes;
        } else {
            constexpr int kMaxDepth = 100;  // This is libprotobuf's limit too. It keeps recursion within the stack.
            if (depth > kMaxDepth) invalid("its messages are nested more than {} deep", kMaxDepth);
            for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
                WireField field{limits, allocated, depth + 1, reader.tag(), reader.wire_type(), valueOf(reader)};
                member.fields(field);
            }
        }
    }
    template <class T>
    void store(std::optional<T>& member) const {
        if (type == kWireType<T>) store(member.emplace());
    }
    template <class T>
    void store(Nested<T>& member) const {
        if (type == kWireType<T>) store(charged(member.edit()));
    }
    template <class T>
    void store(std::vector<T>& list) const {
        if (type != kWireType<T> && type != WireType::length_delimited) return;
        if constexpr (std::is_arithmetic_v<T>) {
            forEachNumber<T>(bytes, [&](T value) { charged(list.emplace_back(value)); });
        } else {
            store(charged(list.emplace_back()));
        }
    }
    template <class T>
    void store(EncodedList<T>& list) const {
        if ((type != kWireType<T> && type != WireType::length_delimited) || bytes.empty()) return;
        forEachNumber<T>(bytes, [](T /*value*/) {});  // This checks the run, so that decoding it later cannot fail.
        charged(list.runs.emplace_back(bytes));
    }

    /// Counts a new element against the memory limit, since two bytes of a file can ask for a struct of hundreds. It
    /// counts three times, for the two buffers of a vector that doubles. A limit below the default is meant for
    /// tensors.
    template <class T>
    T& charged(T& element) const {
        allocated += 3 * sizeof(T);
        if (allocated > ModelLimits().memory) limits.expect(&ModelLimits::memory, allocated);
        return element;
    }

    /// Moves the reader past the value of its current field, and returns that value's bytes.
    static std::string_view valueOf(protozero::pbf_reader& reader) {
        const protozero::data_view rest = reader.data();
        if (reader.wire_type() != WireType::length_delimited) {
            reader.skip();
            return {rest.data(), rest.size() - reader.length()};
        }
        const protozero::data_view value = reader.get_view();
        // On a 32-bit target, a length of 2 GiB or more gets past protozero's own check.
        if (value.size() > rest.size()) throw protozero::end_of_buffer_exception();
        return {value.data(), value.size()};
    }
};

}  // namespace

template <class Message>
bool parseProto(std::string_view file, Message& message, const ModelLimits& limits) {
    if (file.size() > INT32_MAX) return false;
    try {
        int64_t allocated = 0;
        WireField{limits, allocated, 0, 0, WireType::length_delimited, file}.store(message);
        return true;
    } catch (const protozero::exception&) {
        return false;
    }
}

template bool parseProto(std::string_view, ModelProto&, const ModelLimits&);
template bool parseProto(std::string_view, TensorProto&, const ModelLimits&);

}  // namespace minnow::impl::onnx
