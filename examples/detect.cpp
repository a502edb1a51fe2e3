// Detects objects with the C++ API, and draws their boxes. The model comes from `minnow convert --detect yolo`.
// Usage: detect MODEL.minnow IMAGE OUT.png
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cstdio>
#include <minnow/ImageProcess.hpp>
#include <minnow/Interpreter.hpp>

namespace {

void draw(uint8_t* pixels, int width, int height, const minnow::Box& box) {
    const auto clamped = [](float value, int size) { return std::clamp(static_cast<int>(value), 0, size - 1); };
    const int left = clamped(box.left, width);
    const int right = clamped(box.right, width);
    const int top = clamped(box.top, height);
    const int bottom = clamped(box.bottom, height);
    const auto paint = [&](ptrdiff_t x, ptrdiff_t y) { std::copy_n("\x00\xFF\x00", 3, pixels + 3 * (y * width + x)); };
    for (int x = left; x <= right; ++x) paint(x, top), paint(x, bottom);
    for (int y = top; y <= bottom; ++y) paint(left, y), paint(right, y);
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 4) throw std::runtime_error("give a model, an image and a PNG file to write");
    int width = 0;
    int height = 0;
    const std::unique_ptr<uint8_t, void (*)(void*)> pixels(stbi_load(argv[2], &width, &height, nullptr, 3),
                                                           stbi_image_free);
    if (!pixels) throw std::runtime_error("cannot read the image");

    const auto net = minnow::Interpreter::createFromFile(argv[1]);
    const auto session = net->createSession();
    minnow::Tensor* input = net->getSessionInput(session);
    const minnow::Image frame(minnow::PixelFormat::Rgb, pixels.get(), width, height);
    const int side = static_cast<int>(input->shape().at(2));
    const auto matrix = minnow::Matrix::fit(frame.bounds(), side, side, minnow::Fit::Letterbox);
    const minnow::ImageProcess process{.scale = {1 / 255.F, 1 / 255.F, 1 / 255.F}, .padding = {114, 114, 114}};
    process.convert(frame, matrix, input);
    net->runSession(session);

    const minnow::Tensor* scores = net->getSessionOutput(session, "scores");
    const int32_t* classes = net->getSessionOutput(session, "classes")->host<int32_t>();
    const float* corners = net->getSessionOutput(session, "boxes")->host<float>();
    for (int64_t i = 0; i < scores->elementSize(); ++i, corners += 4) {
        const minnow::Box box = matrix.inverse().map({corners[0], corners[1], corners[2], corners[3]});
        std::printf("class %d, %.2f: %.0f %.0f %.0f %.0f\n", classes[i], scores->host<float>()[i], box.left, box.top,
                    box.right, box.bottom);
        draw(pixels.get(), width, height, box);
    }
    if (stbi_write_png(argv[3], width, height, 3, pixels.get(), 0) == 0)
        throw std::runtime_error("cannot write the image");
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
