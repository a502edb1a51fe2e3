// MNN's CV::Matrix and CV::ImageProcess, implemented over Minnow's C ABI for programs that were written for MNN.
// Include minnow/MNN.hpp; docs/mnn.md has the differences.

#pragma once

#include <cmath>

#include "minnow/mnn/Tensor.hpp"

// NOLINTBEGIN(readability-*,performance-enum-size,modernize-use-nodiscard): the names and signatures are MNN's
namespace MNN {
inline namespace on_minnow {
namespace CV {

struct Point {
    float fX;
    float fY;

    void set(float x, float y) { *this = {x, y}; }
};

/// An affine transform. A `pre` step is applied before the transform so far, and a `post` step after it.
class Matrix {
public:
    enum { kMScaleX, kMSkewX, kMTransX, kMSkewY, kMScaleY, kMTransY };

    float get(int index) const { return index < 6 ? a_.m[index] : index == 8 ? 1 : 0; }
    void set(int index, float value) {
        if (index < 6) a_.m[index] = value;
    }
    void set9(const float values[9]) { std::copy_n(values, 6, a_.m); }

    void reset() { *this = Matrix(); }
    void setIdentity() { reset(); }
    void setTranslate(float dx, float dy) { a_ = moved(dx, dy); }
    void setScale(float sx, float sy, float px = 0, float py = 0) { a_ = scaled(sx, sy, px, py); }
    void setRotate(float degrees, float px = 0, float py = 0) { a_ = turned(degrees, px, py); }
    void setConcat(const Matrix& second, const Matrix& first) { a_ = product(second.a_, first.a_); }
    void preTranslate(float dx, float dy) { a_ = product(a_, moved(dx, dy)); }
    void preScale(float sx, float sy, float px = 0, float py = 0) { a_ = product(a_, scaled(sx, sy, px, py)); }
    void preRotate(float degrees, float px = 0, float py = 0) { a_ = product(a_, turned(degrees, px, py)); }
    void preConcat(const Matrix& other) { setConcat(*this, other); }
    void postTranslate(float dx, float dy) { a_ = product(moved(dx, dy), a_); }
    void postScale(float sx, float sy, float px = 0, float py = 0) { a_ = product(scaled(sx, sy, px, py), a_); }
    void postRotate(float degrees, float px = 0, float py = 0) { a_ = product(turned(degrees, px, py), a_); }
    void postConcat(const Matrix& other) { setConcat(other, *this); }

    /// Sets the transform that maps three points to three others. Four points work only if an affine transform can map
    /// them.
    bool setPolyToPoly(const Point from[], const Point to[], int count) {
        if (count != 3 && count != 4) return false;
        Matrix map;
        if (!spanning(from).invert(&map)) return false;
        map.postConcat(spanning(to));
        const Point last = map.mapXY(from[count - 1].fX, from[count - 1].fY);
        const float reach = std::hypot(to[2].fX - to[0].fX, to[2].fY - to[0].fY);
        if (std::hypot(last.fX - to[count - 1].fX, last.fY - to[count - 1].fY) > 1e-3F * reach) return false;
        *this = map;
        return true;
    }

    bool invert(Matrix* result) const {
        const minnow_matrix inverse = minnow_matrix_inverse(a_);
        const bool exists = std::all_of(inverse.m, inverse.m + 6, [](float entry) { return std::isfinite(entry); });
        if (exists && result) result->a_ = inverse;
        return exists;
    }

    Point mapXY(float x, float y) const {
        return {a_.m[0] * x + a_.m[1] * y + a_.m[2], a_.m[3] * x + a_.m[4] * y + a_.m[5]};
    }
    void mapXY(float x, float y, Point* result) const { *result = mapXY(x, y); }
    void mapPoints(Point to[], const Point from[], int count) const {
        std::transform(from, from + count, to, [&](Point point) { return mapXY(point.fX, point.fY); });
    }
    void mapPoints(Point points[], int count) const { mapPoints(points, points, count); }

private:
    friend class ImageProcess;

    /// Returns the transform that takes the origin and the two unit points to these three points.
    static Matrix spanning(const Point p[]) {
        Matrix map;
        map.a_ = {{p[1].fX - p[0].fX, p[2].fX - p[0].fX, p[0].fX, p[1].fY - p[0].fY, p[2].fY - p[0].fY, p[0].fY}};
        return map;
    }
    static minnow_matrix moved(float dx, float dy) { return {{1, 0, dx, 0, 1, dy}}; }
    static minnow_matrix scaled(float sx, float sy, float px, float py) {
        return {{sx, 0, px - sx * px, 0, sy, py - sy * py}};
    }
    static minnow_matrix turned(float degrees, float px, float py) {
        const double angle = degrees * std::acos(-1.0) / 180;
        const auto c = static_cast<float>(std::cos(angle));
        const auto s = static_cast<float>(std::sin(angle));
        return {{c, -s, px - c * px + s * py, s, c, py - s * px - c * py}};
    }
    static minnow_matrix product(const minnow_matrix& a, const minnow_matrix& b) {
        minnow_matrix c{{0, 0, a.m[2], 0, 0, a.m[5]}};
        for (int i = 0; i < 6; ++i) c.m[i] += a.m[i - i % 3] * b.m[i % 3] + a.m[i - i % 3 + 1] * b.m[3 + i % 3];
        return c;
    }

    minnow_matrix a_ = moved(0, 0);
};

enum ImageFormat {
    RGBA = MINNOW_RGBA,
    RGB = MINNOW_RGB,
    BGR = MINNOW_BGR,
    GRAY = MINNOW_GRAY,
    BGRA = MINNOW_BGRA,
    YUV_NV21 = MINNOW_NV21,
    YUV_NV12 = MINNOW_NV12,
    YUV_I420 = MINNOW_I420
};
enum Filter { NEAREST, BILINEAR };
enum Wrap { CLAMP_TO_EDGE, ZERO };

class ImageProcess {
public:
    struct Config {
        Filter filterType = NEAREST;
        ImageFormat sourceFormat = RGBA;
        ImageFormat destFormat = RGBA;
        float mean[4] = {0, 0, 0, 0};
        float normal[4] = {1, 1, 1, 1};
        Wrap wrap = CLAMP_TO_EDGE;
    };

    static ImageProcess* create(const Config& config, const Tensor* /*target*/ = nullptr) {
        return new ImageProcess(config);
    }
    static ImageProcess* create(ImageFormat from = RGBA, ImageFormat to = RGBA, const float* means = nullptr,
                                int meanCount = 0, const float* normals = nullptr, int normalCount = 0,
                                const Tensor* /*target*/ = nullptr) {
        Config config;
        config.sourceFormat = from;
        config.destFormat = to;
        if (means) std::copy_n(means, std::min(meanCount, 4), config.mean);
        if (normals) std::copy_n(normals, std::min(normalCount, 4), config.normal);
        return create(config);
    }
    static void destroy(ImageProcess* process) { delete process; }

    /// The matrix maps the centres of the tensor's pixels to those of the frame's.
    const Matrix& matrix() const { return matrix_; }
    void setMatrix(const Matrix& matrix) { matrix_ = matrix; }
    void setPadding(uint8_t value) { padding_ = value; }

    /// Fills the tensor from a frame. Only a float tensor is normalized.
    ErrorCode convert(const uint8_t* source, int width, int height, int stride, Tensor* target) {
        minnow_image frame{};
        frame.format = static_cast<minnow_pixel_format>(config_.sourceFormat);
        frame.width = width;
        frame.height = height;
        frame.planes[0] = source;
        frame.row_strides[0] = stride;
        minnow_image_options options = minnow_image_defaults();
        options.format = static_cast<minnow_pixel_format>(config_.destFormat);
        options.layout = target->getDimensionType() == Tensor::TENSORFLOW ? MINNOW_NHWC : MINNOW_NCHW;
        options.sampling = config_.filterType == NEAREST ? MINNOW_NEAREST : MINNOW_BILINEAR;
        std::fill_n(options.padding, 4, padding_);
        options.clamps = config_.wrap == CLAMP_TO_EDGE ? 1 : 0;
        if (target->getType().code == halide_type_float) {
            std::copy_n(config_.mean, 4, options.mean);
            std::copy_n(config_.normal, 4, options.scale);
        }
        Matrix edges = matrix_;
        edges.preTranslate(-0.5F, -0.5F);
        edges.postTranslate(0.5F, 0.5F);
        const minnow_matrix forward = minnow_matrix_inverse(edges.a_);
        return codeOf(minnow_image_convert(&frame, &forward, &options, target->handle(), 0));
    }

    /// Fills the app's own interleaved pixels from a frame. The target's rows must have no padding.
    ErrorCode convert(const uint8_t* source, int width, int height, int stride, void* target, int targetWidth,
                      int targetHeight, int channels = 0, int targetStride = 0,
                      halide_type_t type = halide_type_of<float>()) {
        const ImageFormat format = config_.destFormat;
        if (channels == 0) channels = format == GRAY ? 1 : format == RGB || format == BGR ? 3 : 4;
        if (targetStride != 0 && targetStride != targetWidth * channels * type.bytes()) {
            MNN_ERROR("Minnow: the target's rows must be tight\n");
            return NOT_SUPPORT;
        }
        const std::unique_ptr<Tensor> tensor(Tensor::create({1, targetHeight, targetWidth, channels}, type, target));
        return tensor ? convert(source, width, height, stride, tensor.get()) : INVALID_VALUE;
    }

private:
    explicit ImageProcess(const Config& config) : config_(config) {}

    Config config_;
    Matrix matrix_;
    float padding_ = 0;
};

}  // namespace CV
}  // namespace on_minnow
}  // namespace MNN
// NOLINTEND(readability-*,performance-enum-size,modernize-use-nodiscard)
