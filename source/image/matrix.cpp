// The C functions minnow_matrix_*: affine transforms that crop, rotate, mirror and letterbox a frame into a tensor, and
// that map a model's boxes back to the frame.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "minnow/minnow.h"

minnow_matrix minnow_matrix_fit(minnow_box crop, float degrees, int mirrors, minnow_fit fit, int width, int height) {
    // The sine and cosine of a multiple of 90 degrees are made exact.
    const auto exact = [&](double value) { return std::fmod(degrees, 90.0F) == 0 ? std::round(value) : value; };
    const double cosine = exact(std::cos(degrees * std::numbers::pi / 180));
    const double sine = exact(std::sin(degrees * std::numbers::pi / 180));
    const double wide = crop.right - crop.left;
    const double high = crop.bottom - crop.top;
    double across = width / (std::abs(cosine) * wide + std::abs(sine) * high);
    double down = height / (std::abs(sine) * wide + std::abs(cosine) * high);
    if (fit != MINNOW_STRETCH) across = down = fit == MINNOW_COVER ? std::max(across, down) : std::min(across, down);
    if (mirrors != 0) across = -across;

    // The centre of the crop goes to the centre of the tensor.
    const double x = crop.left + wide / 2;
    const double y = crop.top + high / 2;
    const double entries[] = {across * cosine, -across * sine, width / 2.0 - across * (cosine * x - sine * y),
                              down * sine,     down * cosine,  height / 2.0 - down * (sine * x + cosine * y)};
    minnow_matrix matrix{};
    std::ranges::copy(entries, matrix.m);
    return matrix;
}

minnow_matrix minnow_matrix_inverse(minnow_matrix matrix) {
    double m[6];
    std::ranges::copy(matrix.m, m);
    const double determinant = m[0] * m[4] - m[1] * m[3];
    const double entries[] = {m[4], -m[1], m[1] * m[5] - m[2] * m[4], -m[3], m[0], m[2] * m[3] - m[0] * m[5]};
    std::ranges::transform(entries, matrix.m, [&](double entry) { return static_cast<float>(entry / determinant); });
    return matrix;
}

minnow_box minnow_matrix_map_box(minnow_matrix matrix, minnow_box box) {
    const auto reach = [&](const float* row) {
        const auto [left, right] = std::minmax({row[0] * box.left, row[0] * box.right});
        const auto [top, bottom] = std::minmax({row[1] * box.top, row[1] * box.bottom});
        return std::array{left + top + row[2], right + bottom + row[2]};
    };
    const auto [left, right] = reach(matrix.m);
    const auto [top, bottom] = reach(matrix.m + 3);
    return {left, top, right, bottom};
}
