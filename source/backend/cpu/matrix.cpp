#include "backend/cpu/matrix.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/microkernels/copy.hpp"

namespace minnow::impl::cpu {

namespace {

/// Calls `body` with a value of the C++ type for `type`. Returns false if the type has no fast path.
template <class Body>
bool withNativeType(DataType type, Body body) {
    switch (type) {
        case DataType::Bool: body(bool{}); return true;
        case DataType::Int8: body(int8_t{}); return true;
        case DataType::UInt8: body(uint8_t{}); return true;
        case DataType::Int32: body(int32_t{}); return true;
        case DataType::Int64: body(int64_t{}); return true;
        default: return false;
    }
}

template <class From, class To>
void convertNatively(const Matrix from, const Matrix to, int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < columns; ++c) {
            // A bool that comes from the app may hold any byte, so it is read as a uint8.
            using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
            to.at<To>(r, c) = static_cast<To>(
                static_cast<From>(from.at<Stored>(r, c)));  // NOLINT(bugprone-signed-char-misuse): it is a number
        }
    }
}

/// Casts a strided input. Each piece is first copied in its own type, so that the cast can run in vectors.
void castStrided(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows,
                 int64_t columns) {
    constexpr int64_t kPiece = 2048;
    int64_t piece[kPiece];
    const int64_t width = std::min(columns, kPiece / std::min<int64_t>(rows, 16));
    for (int64_t r = 0; r < rows; r += kPiece / width) {
        for (int64_t c = 0; c < columns; c += width) {
            const int64_t height = std::min(kPiece / width, rows - r);
            const Matrix dense = Matrix::over(piece, from.type, std::min(width, columns - c));
            convert(microkernels, from.from(r, c), dense, height, dense.rowStride);
            convert(microkernels, dense, to.from(r, c), height, dense.rowStride);
        }
    }
}

/// Casts contiguous rows between uint8 and float32, in vectors.
void castBytes(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
    if (from.rowStride == columns && to.rowStride == columns) columns *= std::exchange(rows, 1);
    for (int64_t r = 0; r < rows; ++r) {
        if (to.type == DataType::Float32) {
            microkernels.copies->bytesToFloats(&from.at<uint8_t>(r, 0), &to.at<float>(r, 0), columns);
        } else {
            microkernels.copies->floatsToBytes(&from.at<float>(r, 0), &to.at<uint8_t>(r, 0), columns);
        }
    }
}

/// Converts between the common pairs of types whose conversion C++ defines. Returns false for any other pair.
bool tryNatively(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
    const auto run = [&]<class From, class To>(From /*from*/, To /*to*/) {
        convertNatively<From, To>(from, to, rows, columns);
    };
    if (to.type == DataType::Float32) return withNativeType(from.type, [&](auto type) { run(type, float{}); });
    if (to.type == DataType::Int64) return withNativeType(from.type, [&](auto type) { run(type, int64_t{}); });
    if (from.type == DataType::Int64) return withNativeType(to.type, [&](auto type) { run(int64_t{}, type); });
    if (from.type != DataType::Float32 || to.type != DataType::Bool) return false;
    run(float{}, bool{});
    return true;
}

}  // namespace

void convert(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
    if (from.type != to.type && tryCastInVectors(microkernels, from, to, rows, columns)) return;
    if (from.type == DataType::Float32 && to.type == DataType::Float32) {
        return microkernels.copy({{from.floats()}, &to.at<float>(0, 0), to.rowStride, rows, columns});
    }
    if (from.type == to.type && from.columnStride == 1 && columns >= 16) {
        for (int64_t r = 0; r < rows; ++r)
            std::memmove(to.from(r, 0).data, from.from(r, 0).data, bytesFor(to.type, columns));
        return;
    }
    if (from.type == to.type) {
        return microkernels.copies->strided(
            {from.data, from.rowStride, from.columnStride, to.data, to.rowStride, rows, columns, bitsOf(to.type) / 8});
    }
    const bool isImageCast = (from.type == DataType::UInt8 && to.type == DataType::Float32) ||
                             (from.type == DataType::Float32 && to.type == DataType::UInt8);
    if (isImageCast && from.columnStride == 1) return castBytes(microkernels, from, to, rows, columns);
    if ((!isImageCast || rows * columns < 16) && tryNatively(from, to, rows, columns)) return;
    if (from.columnStride != 1 && rows * columns >= 16) return castStrided(microkernels, from, to, rows, columns);
    const bool isReal = isFloat(from.type) || isFloat(to.type);
    for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < columns; ++c) {
            const int64_t source = r * from.rowStride + c * from.columnStride;
            if (isReal) {
                storeReal(to.type, to.data, r * to.rowStride + c, loadReal(from.type, from.data, source));
            } else {
                storeInteger(to.type, to.data, r * to.rowStride + c, loadInteger(from.type, from.data, source));
            }
        }
    }
}

}  // namespace minnow::impl::cpu
