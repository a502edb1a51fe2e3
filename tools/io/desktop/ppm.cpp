// Decodes Netpbm's PBM, PGM and PPM, in binary and as text: a header of numbers, then the samples. It uses no library,
// since stb misreads depths other than 8 bits, and libnetpbm reports errors through a global jump.

#include <algorithm>
#include <cctype>
#include <vector>

#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {
namespace {

int readByte(FILE* file) {
    const int byte = getc_unlocked(file);
    if (byte == EOF) refuseDamaged("it ends before its last row");
    return byte;
}

/// Skips white space and comments, and returns the digit after them.
int readDigit(FILE* file) {
    int byte = ' ';
    for (bool inComment = false; inComment || std::isspace(byte) != 0;) {
        byte = readByte(file);
        inComment = byte == '#' || (inComment && byte != '\n' && byte != '\r');
    }
    if (std::isdigit(byte) == 0) refuseDamaged("a number is missing");
    return byte - '0';
}

/// Reads a number, and the one character that ends it.
int64_t readNumber(FILE* file) {
    int64_t number = readDigit(file);
    for (int byte = 0; std::isdigit(byte = getc_unlocked(file)) != 0;)
        number = std::min<int64_t>(number * 10 + byte - '0', INT32_MAX);
    return number;
}

}  // namespace

DecodedImage decodePpm(const Stream& file) {
    readByte(file.get());
    // The kinds 1 to 3 are bitmap, grey and colour as text, and 4 to 6 are the same in binary.
    const int kind = readByte(file.get()) - '0';
    DecodedImage image{.width = readNumber(file.get()), .height = readNumber(file.get()), .type = DataType::UInt16};
    expectPlausibleSize(image.width, image.height);
    const int64_t maxValue = kind % 3 == 1 ? 1 : readNumber(file.get());
    if (maxValue < 1 || maxValue > UINT16_MAX) refuseDamaged("its largest value is not from 1 to 65535");
    image.maxValue = static_cast<float>(maxValue);
    if (kind % 3 != 0) {
        image.colours = kind % 3 == 1 ? DecodedImage::Colours::InvertedGrey : DecodedImage::Colours::Grey;
        image.samples = 1;
    }
    image.row = [=, row = std::vector<uint16_t>(image.width * image.samples)](int64_t /*y*/) mutable {
        int bits = 0;
        for (size_t i = 0; i < row.size(); ++i) {
            if (kind == 4 && i % 8 == 0) bits = readByte(file.get());
            int64_t sample = kind == 1   ? readDigit(file.get())
                             : kind < 4  ? readNumber(file.get())
                             : kind == 4 ? bits >> (7 - i % 8) & 1
                                         : readByte(file.get());
            if (kind > 4 && maxValue > UINT8_MAX) sample = sample << 8 | readByte(file.get());
            if (sample > maxValue) refuseDamaged("a sample is above its largest value");
            row[i] = sample;
        }
        return row.data();
    };
    return image;
}

}  // namespace minnow::impl::io
