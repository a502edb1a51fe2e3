// test/api/test_images.py has the comparisons with OpenCV.
#include "backend/cpu/instruction_sets.hpp"
#include "image/convert.hpp"
#include "support/fenced.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

TEST_P(EveryInstructionSet, AFrameIsReadOnlyWhereItLies) {
    constexpr int kChannels[] = {3, 3, 4, 4, 1};
    for (int format = MINNOW_RGB; format <= MINNOW_I420; ++format) {
        for (const auto& [width, height] : {std::pair(1, 1), {3, 2}, {37, 21}}) {
            const int bytes = format < MINNOW_NV21 ? width * height * kChannels[format]
                                                   : width * height + 2 * ((width + 1) / 2) * ((height + 1) / 2);
            for (const int way : {0, 1, 2, 3}) {
                const Fenced pixels(bytes, way % 2 == 1);
                for (int i = 0; i < bytes; ++i) pixels.bytes()[i] = static_cast<std::byte>(i * 7);
                const minnow_image frame{
                    static_cast<minnow_pixel_format>(format), width, height, {pixels.bytes().data()}};
                minnow_image_options options = minnow_image_defaults();
                options.sampling = way < 2 ? MINNOW_BILINEAR : MINNOW_NEAREST;
                const minnow_matrix matrix{{1.75F, 0, 1.0625F, 0, 2, 1.0625F}};
                Tensor expected(DataType::Float32, {1, 45, 70, 3});
                Tensor actual(DataType::Float32, expected.sizes());
                const Fenced results(actual.bytes(), true);
                actual.bind(results.bytes());
                image::convert(frame, &matrix, options, actual, 0, cpu::findMicrokernels(GetParam()));
                image::convert(frame, &matrix, options, expected, 0, cpu::findMicrokernels("baseline"));
                expectClose(actual, expected, 1e-4);
            }
        }
    }
}

}  // namespace
}  // namespace minnow::impl::test
