// Attention as a graph spells it. find_attention.cpp reads the parts off the graph, attention_masks.cpp simplifies the
// masks among them, and raise_attention.cpp builds the op.

#pragma once

#include "core/passes/axis_labels.hpp"
#include "core/passes/bands.hpp"

namespace minnow::impl {

/// A step between the scaled scores and their softmax.
struct ScoreTerm {
    enum class Kind : uint8_t {
        Bias,       ///< It adds x times `number`.
        Mask,       ///< It replaces a score with `number` where x is false.
        AddedMask,  ///< It adds `number` where x is false, which is so low that the score is lost in it.
        Floor       ///< It raises a score to `number`, which is as low.
    };
    Kind kind = Kind::Bias;
    Labeled x;
    double number = 1;
    bool isInverted = false;  ///< If set, a mask hides the scores where x is true.
};

/// A float32 below this absorbs any score that is added to it.
constexpr double kAbsorbingScore = -1e30;
/// A score below this has no weight, unless all the scores of its row are as low.
constexpr double kHiddenScore = -1e9;

struct AttentionParts {
    AxisLabels labels;
    Attention op{};
    Labeled q{};
    Labeled k{};
    Labeled v{};
    Labeled result{};  ///< This is the last of the views of the second MatMul.
    Labels queries{};
    Labels keys{};
    Labels depth{};
    Labels valueDepth{};
    Labels all{};  ///< These are the labels of the second MatMul.
    /// These multiply or divide the scores, and are the same for all keys.
    std::vector<std::pair<Function, Labeled>> factors{};
    std::vector<ScoreTerm> terms{};  ///< They are in the order in which they apply.
    /// If set, the one term is a mask that zeroes the weights too, as in Keras.
    bool masksWeights = false;
    std::vector<Node> quantization{};  ///< These are the Quantize and Dequantize nodes among the result's views.
};

/// Returns the attention whose second MatMul is the match's root. `uses` indexes the graph before the rewrite.
std::optional<AttentionParts> findAttention(const pattern::Match& match, const Uses& uses);

/// Turns terms into the op's window, and a bias of 0 and -infinity into a mask, where that gives the same result.
void simplifyMasks(const pattern::Match& match, Bands& bands, AttentionParts& parts);

}  // namespace minnow::impl
