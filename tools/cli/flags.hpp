#pragma once

#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/front_end.hpp"

// CLI11 is slow to compile, so only the two files that parse a command line include this.

namespace minnow::impl::cli {

/// An option whose value is one of some words.
template <class T>
void addChoice(CLI::App& app, const std::string& name, T& target, const std::vector<std::pair<std::string, T>>& choices,
               const std::string& help) {
    const std::string words = joined(choices, "|", [](const auto& choice) { return choice.first; });
    const auto choose = [=, &target](const std::string& given) {
        const auto found = std::ranges::find(choices, given, &std::pair<std::string, T>::first);
        if (found == choices.end()) throw UsageError(formatted("{} takes {}, not \"{}\"", name, words, given));
        target = found->second;
    };
    app.add_option_function<std::string>(name, choose, help)->type_name(words);
}

inline void addCount(CLI::App& app, const std::string& name, int& target, int least, const std::string& help) {
    const auto set = [=, &target](int given) {
        if (given < least) throw UsageError(formatted("{} must be at least {}, not {}", name, least, given));
        target = given;
    };
    app.add_option_function<int>(name, set, help)->type_name("N");
}

void addShapes(CLI::App& command, auto& shapes, const std::string& help) {
    const auto parse = [&shapes](const std::vector<std::string>& arguments) {
        for (const std::string& argument : arguments) {
            const size_t equals = argument.rfind('=');
            const auto refuse = [&] {
                throw UsageError(formatted("--shape takes NAME=1x3x640x640, not \"{}\"", argument));
            };
            if (equals == std::string::npos || argument.ends_with('x')) refuse();
            Sizes sizes;
            std::istringstream list(argument.substr(equals + 1));
            for (std::string size; std::getline(list, size, 'x');) {
                const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), sizes.emplace_back());
                if (error != std::errc() || *end != '\0' || sizes.back() < 0) refuse();
            }
            shapes[argument.substr(0, equals)] = sizes;
        }
    };
    command.add_option_function<std::vector<std::string>>("--shape", parse, help)
        ->type_name("NAME=1x3x640x640")
        ->allow_extra_args(false);
}

inline void addLimits(CLI::App& app, ModelLimits& limits) {
    const auto set = [&limits](const std::vector<std::string>& arguments) {
        for (const std::string& argument : arguments) {
            const std::vector<std::string> sides = CLI::detail::split(argument, '=');
            double number = 0;
            if (sides.size() != 2 || !CLI::detail::lexical_cast(sides[1], number) || !(number >= 1))
                throw UsageError(formatted("--limit takes NAME=N, such as memory=8e9, not \"{}\"", argument));
            limits.set(sides[0], static_cast<int64_t>(std::min(number, 0x1p62)));
        }
    };
    app.add_option_function<std::vector<std::string>>(
           "--limit", set, "On a model's rank, elements, nodes, nesting, trips or memory, once for each")
        ->allow_extra_args(false)
        ->type_name("NAME=N");
}

/// The flags that every program which creates a session has.
inline void addDeviceFlags(CLI::App& app, ScheduleConfig& config) {
    addCount(app, "--device", config.device, 0, "A number from `minnow devices` (default: the best GPU)");
    app.add_flag("--strict", config.strict, "Fail if any node would fall back from the GPU to the CPU");
    addChoice(app, "--tune", config.tuning,
              {{"none", Tuning::None}, {"fast", Tuning::Fast}, {"wide", Tuning::Wide}, {"heavy", Tuning::Heavy}},
              "Time 0, 4, 16 or 64 variants of each GPU kernel, for up to 0, 15, 60 or 600 s (default: 4, for 1 s)");
    app.add_option("--tune-seconds", config.tuningSeconds, "Tune no further kernel after this long")
        ->type_name("S")
        ->check(CLI::NonNegativeNumber.description(""));
    app.add_option("--cache", config.cacheFile, "Keep GPU programs and tuning results here, for a quick start")
        ->type_name("FILE");
    app.add_option_function<uint64_t>(
           "--seed", [&config](uint64_t seed) { config.seed = seed; }, "For random ops (default: new noise each time)")
        ->type_name("N");
    addChoice(app, "--storage", config.storage,
              {{"auto", minnow::Storage::Auto}, {"image", minnow::Storage::Image}, {"buffer", minnow::Storage::Buffer}},
              "Where OpenCL keeps activations");
    addChoice(app, "--cores", config.cores, {{"big", Cores::Big}, {"all", Cores::All}},
              "Where a CPU's cores differ (default: big)");
    addCount(app, "--spin-microseconds", config.spinMicroseconds, 0,
             "How long an idle thread waits before it sleeps (default: 500)");
    std::vector<std::pair<std::string, std::string>> sets;
    for (const char* name : {"avx512_bf16", "avx512_vnni", "avx512", "avx2", "neon_i8mm", "neon_dot", "neon_fp16",
                             "baseline", "reference"})
        sets.emplace_back(name, name);
    addChoice(app, "--isa", config.instructionSet, sets, "The CPU's kernels (default: the fastest)");
}

/// Returns false if it printed the help or the version.
inline bool parseCommandLine(CLI::App& app, int argc, char** argv) {
    app.set_version_flag("--version", minnow_version());
    try {
        app.parse(argc, argv);
        return true;
    } catch (const CLI::Success& success) {
        std::ostringstream text;
        app.exit(success, text);
        printLine(text.str().substr(0, text.str().find_last_not_of('\n') + 1));
        return false;
    } catch (const CLI::ParseError& error) {
        throw UsageError(error.what());
    }
}

}  // namespace minnow::impl::cli
