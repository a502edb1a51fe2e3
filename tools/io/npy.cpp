#include "io/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/integers.hpp"
#include "core/base/os/files.hpp"
#include "core/ops/reference/reference.hpp"
#include "io/decoded_image.hpp"

namespace minnow::impl::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

using Code = std::pair<std::string_view, DataType>;
constexpr Code kCodes[] = {
    {"f4", DataType::Float32}, {"f2", DataType::Float16}, {"f8", DataType::Float64}, {"b1", DataType::Bool},
    {"i1", DataType::Int8},    {"u1", DataType::UInt8},   {"i2", DataType::Int16},   {"u2", DataType::UInt16},
    {"i4", DataType::Int32},   {"u4", DataType::UInt32},  {"i8", DataType::Int64},   {"u8", DataType::UInt64},
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> pattern, const Args&... args) {
    fail(Fault::InvalidArgument, pattern, args...);
}

/// Returns the rest of the header, which is a Python dict, from the start of the value of `key`.
std::string_view valueOf(std::string_view header, std::string_view key) {
    const size_t start = header.find_first_not_of("'\": ", header.find_first_of("'\"", header.find(key)));
    if (start == std::string_view::npos) refuse("its header has no {}", key);
    return header.substr(start);
}

Sizes parseShape(std::string_view text) {
    text = text.substr(0, text.find(')'));
    Sizes sizes;
    for (size_t at = 0; (at = text.find_first_of("-0123456789", at)) != std::string_view::npos;) {
        const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), sizes.emplace_back());
        if (error != std::errc()) refuse("its shape is damaged");
        at = end - text.data();
    }
    return sizes;
}

}  // namespace

Tensor parseNpy(std::string_view file) {
    if (!file.starts_with(kMagic)) refuse("it is not a .npy or .npz file, or a {} image", kImageFormats);
    if (file.size() < 12) refuse("the file is cut off");
    const size_t lengthBytes = file[6] == 1 ? 2 : 4;
    size_t length = 0;
    std::memcpy(&length, &file[8], lengthBytes);
    if (file.size() - 8 - lengthBytes < length) refuse("the file is cut off");
    const std::string_view header = file.substr(8 + lengthBytes, length);
    const std::string_view data = file.substr(8 + lengthBytes + length);

    std::string_view code = valueOf(header, "descr");
    code = code.substr(0, code.find_first_of("'\""));
    const Code* known = std::ranges::find(kCodes, code.substr(code.empty() ? 0 : 1), &Code::first);
    if (known == std::end(kCodes)) refuse("its type, {}, is not a plain number", code);
    const bool isFortran = valueOf(header, "fortran_order").starts_with("True");
    Sizes sizes = parseShape(valueOf(header, "shape"));
    if (sizes.size() > kMaxRank) refuse("it has more than {} axes", kMaxRank);
    if (std::ssize(data) < bytesFor(known->second, countOf(sizes))) refuse("the file is cut off");

    if (isFortran) std::ranges::reverse(sizes);
    Tensor tensor(known->second, sizes);
    std::memcpy(tensor.data(), data.data(), tensor.bytes());
    const int64_t width = bytesFor(tensor.type(), 1);
    for (int64_t i = 0; tensor.type() == DataType::Bool && i < tensor.count(); ++i)
        tensor.data<uint8_t>()[i] = tensor.data<uint8_t>()[i] != 0 ? 1 : 0;
    for (int64_t i = 0; code[0] == '>' && i < tensor.count(); ++i)
        std::reverse(tensor.data() + i * width, tensor.data() + (i + 1) * width);
    if (!isFortran) return tensor;
    Axes reversed = axesOf(sizes.size());
    std::ranges::reverse(reversed);
    return reference::compute(Transpose{reversed}, std::array{&std::as_const(tensor)});
}

void writeNpy(const std::filesystem::path& path, const Tensor& tensor) {
    const Code* code = std::ranges::find(kCodes, tensor.type(), &Code::second);
    if (code == std::end(kCodes)) {
        DataType wider = isSigned(tensor.type()) ? DataType::Int8 : DataType::UInt8;
        if (isFloat(tensor.type())) wider = DataType::Float32;
        return writeNpy(path, reference::compute(Elementwise{Function::Cast, wider}, std::array{&tensor}));
    }
    std::string header = formatted("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bitsOf(tensor.type()) == 8 ? '|' : '<', code->first, joined(tensor.sizes()),
                                   tensor.sizes().size() == 1 ? "," : "");
    header.resize(roundUp(std::ssize(header) + 11, 64) - 11, ' ');
    header += '\n';
    std::string file(kMagic);
    file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
    writeFile(path, std::array<std::string_view, 3>{file, header, {tensor.data<char>(), tensor.bytes()}});
}

}  // namespace minnow::impl::io
