// Lowers the custom ops that published TFLite models commonly use: MediaPipe's transposed convolution with a bias, and
// the post-processing of SSD detectors.

#include "converter/lowering/detection.hpp"
#include "converter/raw_data.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

std::string_view optionsOf(Operator& n) {
    const wire::Operator& op = n.table();
    return op.custom_offset() > 1 ? partOf(n.scope().model().file, "the file", op.custom_offset(), op.custom_size())
                                  : bytesOf(op.custom_options());
}

/// Lowers MediaPipe's Convolution2DTransposeBias. Its options are three int32: 1 for same padding, then the horizontal
/// and the vertical stride.
Results transposeConvWithBias(Operator& n) {
    const Sizes options = fromBytes(DataType::Int32, {3}, partOf(optionsOf(n), "its options", 0, 12)).integers();
    const bool isSame = options[0] == 1;
    const Sizes strides{options[2], options[1]};
    const Window window = windowOf(isSame ? wire::Padding::SAME : wire::Padding::VALID, strides);
    Vars sizes;
    for (int64_t i = 0; i < 2; ++i) {
        if (strides[i] < 1) invalid("the strides must be positive");
        const Var last = n[0].size(1 + i) - 1;
        const Var kernel = n[1].size(1 + i);
        const Var stride = last.integer(strides[i]);
        sizes.push_back(last * stride + (isSame ? minimum(kernel, last % stride + 1) : kernel));
    }
    return transposeConv(n[0], transpose(n[1], {3, 0, 1, 2}), window, sizes) + n[2];
}

Results detectionPostProcess(Operator& n) {
    const NamedOptions options(optionsOf(n), {"num_classes", "max_detections", "max_classes_per_detection",
                                              "detections_per_class", "use_regular_nms", "nms_score_threshold",
                                              "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"});
    std::vector<double> scales;
    for (const char* name : {"y_scale", "x_scale", "h_scale", "w_scale"}) scales.push_back(options.real(name));
    return detect(n[0], n[1], n[2],
                  {.classes = options.integer("num_classes"),
                   .maxBoxes = options.integer("max_detections"),
                   .classesPerBox = options.integer("max_classes_per_detection"),
                   .maxPerClass = options.integer("detections_per_class", 100),
                   .suppressesByClass = options.real("use_regular_nms") != 0,
                   .minScore = static_cast<float>(options.real("nms_score_threshold")),
                   .iouThreshold = static_cast<float>(options.real("nms_iou_threshold")),
                   .scales = scales});
}

}  // namespace

const Lowerings kCustomOps = {
    {"Convolution2DTransposeBias", transposeConvWithBias},
    {"TFLite_Detection_PostProcess", detectionPostProcess},
};

}  // namespace minnow::impl::tflite
