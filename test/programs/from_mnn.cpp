// from_mnn MODEL.minnow TYPE: a program as MNN's users write one. It prints the output for a 16x16 image, which
// is red on the left and blue on the right.
#include <minnow/MNN.hpp>

using namespace MNN;

int main(int /*argc*/, char** argv) {
    const std::shared_ptr<Interpreter> net(Interpreter::createFromFile(argv[1]), Interpreter::destroy);
    if (!net) return 1;
    net->setSessionMode(Interpreter::Session_Release);
    BackendConfig backendConfig;
    backendConfig.precision = BackendConfig::Precision_High;
    ScheduleConfig config;
    config.type = static_cast<MNNForwardType>(argv[2][0] - '0');
    config.numThread = 1;
    config.backendConfig = &backendConfig;
    config.saveTensors = {"b"};
    Session* session = net->createSession(config);
    net->releaseModel();
    Tensor* input = net->getSessionInput(session, nullptr);
    net->resizeTensor(input, 1, 3, 8, 8);
    net->resizeSession(session);

    constexpr int kSide = 16;
    std::vector<uint8_t> pixels;
    for (int i = 0; i < kSide * kSide; ++i) {
        const uint8_t red = i % kSide < kSide / 2 ? 255 : 0;
        pixels.insert(pixels.end(), {static_cast<uint8_t>(255 - red), 0, red, 255});
    }
    CV::ImageProcess::Config image;
    image.filterType = CV::BILINEAR;
    image.sourceFormat = CV::BGRA;
    image.destFormat = CV::RGB;
    std::fill_n(image.normal, 3, 1 / 255.F);
    const std::shared_ptr<CV::ImageProcess> process(CV::ImageProcess::create(image), CV::ImageProcess::destroy);
    // A quarter turn clockwise, so that red is above.
    CV::Matrix matrix;
    matrix.setScale(1.F / (kSide - 1), 1.F / (kSide - 1));
    matrix.postRotate(90, 0.5F, 0.5F);
    matrix.postScale(static_cast<float>(input->width() - 1), static_cast<float>(input->height() - 1));
    matrix.invert(&matrix);
    process->setMatrix(matrix);
    Tensor interleaved(input, Tensor::TENSORFLOW);
    process->convert(pixels.data(), kSide, kSide, 0, &interleaved);
    input->copyFromHostTensor(&interleaved);

    // The same by its corners, into the app's memory.
    const CV::Point corners[] = {{0, 0}, {7, 0}, {7, 7}, {0, 7}};
    const CV::Point inFrame[] = {{0, 15}, {0, 0}, {15, 0}, {15, 15}};
    if (!matrix.setPolyToPoly(corners, inFrame, 4)) return 1;
    process->setMatrix(matrix);
    std::vector<float> own(interleaved.elementSize());
    process->convert(pixels.data(), kSide, kSide, 0, own.data(), 8, 8);
    const auto isClose = [](float a, float b) { return std::abs(a - b) < 1e-4F; };
    if (!std::equal(own.begin(), own.end(), interleaved.host<float>(), isClose)) return 1;

    if (net->runSession(session) != NO_ERROR) return 1;

    const Tensor* output = net->getSessionOutput(session, nullptr);
    Tensor host(output, output->getDimensionType());
    output->copyToHostTensor(&host);
    for (int i = 0; i < host.elementSize(); ++i) MNN_PRINT("%.1f ", host.host<float>()[i]);
    const Tensor* inner = net->getSessionOutputAll(session).at("b");
    Tensor last(inner, Tensor::TENSORFLOW);
    inner->copyToHostTensor(&last);
    int type = -1;
    net->getSessionInfo(session, Interpreter::BACKENDS, &type);
    MNN_PRINT("\n%d %d: %.1f %.1f on %d\n", last.channel(), last.length(3), last.host<float>()[0],
              last.host<float>()[2], type);
    return net->releaseSession(session) ? 0 : 1;
}
