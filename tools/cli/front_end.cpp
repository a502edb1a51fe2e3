#include "cli/front_end.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "api/handles.hpp"
#include "converter/converter.hpp"
#include "core/format/model_file.hpp"
#include "core/graph/probing.hpp"

namespace minnow::impl::cli {
namespace {

/// A model's names could else steer the terminal. The escapes are JSON's too.
std::string withoutControls(std::string_view line) {
    std::string text;
    for (size_t i = 0; i < line.size(); ++i) {
        const bool isWide = line[i] == '\xC2' && i + 1 < line.size() && (line[i + 1] & 0xE0) == 0x80;
        const auto code = static_cast<uint8_t>(line[isWide ? ++i : i]);
        const bool isControl = isWide || (code < ' ' && code != '\n') || code == 0x7F;
        text += isControl ? formatted("\\u{:04x}", code) : std::string(1, line[i]);
    }
    return text;
}

void writeLine(FILE* stream, std::string_view line) {
    if (stream == stderr) wipeBar();
    std::fprintf(stream, "%s\n", withoutControls(line).c_str());
    std::fflush(stream);
}

}  // namespace

void printLine(std::string_view line) { writeLine(stdout, line); }
void warn(std::string_view message) { writeLine(stderr, formatted("warning: {}", message)); }

int reportFailures(const std::function<int()>& body) {
    try {
        return body();
    } catch (const UsageError& error) {
        writeLine(stderr, formatted("error: {} (see --help)", error.what()));
        return 2;
    } catch (const std::bad_alloc&) {
        writeLine(stderr, "error: out of memory");
    } catch (const std::exception& error) {
        writeLine(stderr, formatted("error: {}", error.what()));
    }
    return 1;
}

void drawBar(std::string_view what, int64_t done, int64_t total) {
    constexpr int64_t kWidth = 30;
    const std::string bar =
        formatted("[{:.<{}}] {} of {} {}", std::string(kWidth * done / total, '#'), kWidth, done, total, what);
    wipeBar();
    std::fprintf(stderr, isatty(STDERR_FILENO) != 0 ? "%s\r" : "%s\n", bar.c_str());
}

void wipeBar() {
    if (isatty(STDERR_FILENO) != 0) std::fputs("\033[K", stderr);
}

void expectApart(const std::filesystem::path& model, const std::filesystem::path& output) {
    std::error_code ignored;
    if (std::filesystem::equivalent(model, output, ignored)) throw UsageError("the output would replace the model");
}

std::unique_ptr<Interpreter> openModel(const std::filesystem::path& path, const converter::Options& options) {
    const converter::Format format = converter::formatOf(path);
    if (format == converter::Format::Minnow || (format == converter::Format::Unknown && options.format == format))
        return Interpreter::createFromFile(path, toPublic(options.limits));
    const Bytes file = writeModel(converter::importModel(path, options));
    return Interpreter::createFromBuffer(file.data, file.size, toPublic(options.limits));
}

minnow::Limits toPublic(const ModelLimits& limits) {
    return {limits.rank, limits.elements, limits.nodes, limits.nesting, limits.trips, limits.memory};
}

void fillSeeded(minnow::Tensor& tensor, uint32_t seed) { impl::fillSeeded(*tensor.handle()->tensor, seed); }

minnow::Tensor toPublic(const Tensor& tensor) {
    minnow::Tensor result(tensor.sizes(), static_cast<minnow::DataType>(tensor.type()));
    std::memcpy(result.host<void>(), tensor.data(), tensor.bytes());
    return result;
}

Tensor toInternal(const minnow::Tensor& tensor) {
    Tensor result(static_cast<DataType>(tensor.type()), tensor.shape());
    std::memcpy(result.data(), tensor.host<void>(), result.bytes());
    return result;
}

std::string deviceOf(const minnow::Session& session) {
    const minnow::Session::Info info = session.info();
    return formatted("{} ({})", minnow::nameOf(info.backend), info.device);
}

std::string startUpOf(const minnow::Session& session) {
    const minnow::Session::Info info = session.info();
    return formatted(
        "{:.0f} ms opening the device, {:.0f} ms compiling, {:.0f} ms packing, {:.0f} ms tuning ({} variants timed, {} "
        "dropped); cache: {} hits, {} "
        "misses",
        info.openMs, info.compileMs, info.packMs, info.tuneMs, info.variantsTimed, info.variantsDropped, info.cacheHits,
        info.cacheMisses);
}

double millisecondsOf(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace minnow::impl::cli
