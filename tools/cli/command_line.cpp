// Each command's flags and `--help` text are here, but for those that Python has too, which are in options.cpp. This is
// the only file that includes CLI11, which is slow to compile.

#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cfloat>

#include "cli/commands.hpp"
#include "io/files.hpp"

namespace minnow::impl::cli {
namespace {

using Words = std::vector<std::string>;

// Each overload of addTyped() adds an option for one alternative of Option::target.

CLI::Option* addTyped(CLI::App& app, const Option& option, bool* target) {
    return app.add_flag(option.name, *target, option.help);
}

template <class T>
CLI::Option* addTyped(CLI::App& app, const Option& option, const Setter<T>& set) {
    CLI::Option* added = app.add_option_function<T>(
        option.name, [set, name = option.name](const T& value) { set(name, value); }, option.help);
    return std::is_same_v<T, std::vector<double>> ? added->delimiter(',') : added;
}

CLI::Option* addTyped(CLI::App& app, const Option& option, const Setter<Words>& set) {
    const auto split = [=](const std::string& list) { set(option.name, CLI::detail::split(list, ',')); };
    return app.add_option_function<std::string>(option.name, split, option.help);
}

/// Adds an option as a flag, or as a positional argument if its name has no dashes.
void addOption(CLI::App& app, const Option& option) {
    const auto setEach = [option](const Words& values) {
        for (const std::string& value : values) std::get<Setter<std::string>>(option.target)(option.name, value);
    };
    CLI::Option* added = option.occurrence == Option::Repeated
                             ? app.add_option_function<Words>(option.name, setEach, option.help)
                             : std::visit([&](const auto& set) { return addTyped(app, option, set); }, option.target);
    // A repeated flag takes one value each time, so that it does not swallow a model that follows it.
    if (option.occurrence == Option::Repeated && added->nonpositional()) added->allow_extra_args(false);
    added->type_name(option.placeholder)->required(option.occurrence == Option::Required);
}

void addOptions(CLI::App& app, const OptionList& options) {
    for (const Option& option : options) addOption(app, option);
}

/// Returns a repeatable flag whose values are appended to `list`.
Option listOption(const char* flag, const char* placeholder, Words& list, const char* help) {
    const Setter<std::string> set = [&list](const auto& /*name*/, const std::string& value) { list.push_back(value); };
    return {flag, placeholder, help, set, Option::Repeated};
}

/// Returns a repeatable flag that takes KEY=VALUE, and passes the two sides of the first "=" to `add`.
Option pairOption(const char* flag, const char* placeholder, const auto& add, const char* help) {
    const Setter<std::string> set = [=](const std::string& name, const std::string& argument) {
        const size_t at = argument.find('=');
        if (at == std::string::npos)
            throw UsageError(formatted("{} takes {}, not \"{}\"", name, placeholder, argument));
        add(argument.substr(0, at), argument.substr(at + 1));
    };
    return {flag, placeholder, help, set, Option::Repeated};
}

void addOutput(CLI::App& command, std::string& path, Option::Occurrence occurrence = Option::Required) {
    addOption(command, textOption("-o,--output", "FILE", path, "The .minnow file to write", occurrence));
}

void addModel(CLI::App& command, auto& options, const char* help = "A .minnow, .onnx, .tflite or .mnn file") {
    command.add_option("model", options.model, help)->required();
    addOption(command, limitsOption(options.limits));
}

void addInputFlags(CLI::App& command, InputOptions& options) {
    addOption(command,
              listOption("--input", "NAME=FILE", options.files,
                         "Read an input from a .npy or .npz file, or a JPEG, PNG, WebP, BMP, GIF, TIFF or PPM image "
                         "(repeatable). An input left out gets seeded values"));
    addOptions(command, imageOptions(options.normalization));
}

void addDetection(CLI::App& command, std::optional<converter::YoloSettings>& yolo) {
    CLI::Option* detect = command
                              .add_option_function<std::string>(
                                  "--detect", [&](const std::string& /*kind*/) { yolo.emplace(); },
                                  "Append score filtering and NMS, so that the outputs are boxes, scores and classes")
                              ->check(CLI::IsMember({"yolo"}).description(""))
                              ->type_name("yolo");
    const auto addThreshold = [&](const char* name, float converter::YoloSettings::* field, const char* help) {
        command
            .add_option_function<float>(
                name,
                [&yolo, field](float given) {
                    if (yolo) (*yolo).*field = given;
                },
                help)
            ->check(CLI::Range(0.0, 1.0).description(""))
            ->type_name("SHARE")
            ->needs(detect);
    };
    addThreshold("--min-score", &converter::YoloSettings::leastScore,
                 "Keep boxes that score above this (default: 0.25)");
    addThreshold("--max-overlap", &converter::YoloSettings::overlap, "The IoU threshold of NMS (default: 0.45)");
    command
        .add_option_function<int>(
            "--max-boxes",
            [&](int count) {
                if (yolo) yolo->most = count;
            },
            "Keep at most this many boxes (default: 100)")
        ->check(CLI::PositiveNumber.description(""))
        ->type_name("N")
        ->needs(detect);
}

/// Adds the flags of MNN's converter, so that a script which calls MNNConvert only has to change the program's name.
void addMnnFlags(CLI::App& command, ConvertOptions& options) {
    using enum converter::Format;
    using quantizer::Mode;
    CLI::App& group = *command.add_option_group("Flags of MNN's converter");
    group.add_option("--modelFile", options.model, "The model to convert")->type_name("FILE");
    group.add_option("--MNNModel", options.output, "The same as --output")
        ->type_name("FILE")
        ->excludes(command.get_option("--output"));
    addOption(
        group,
        choiceOption(
            "-f,--framework", options.converter.format,
            {{"ONNX", Onnx}, {"TFLITE", TfLite}, {"MNN", Mnn}, {"CAFFE", Caffe}, {"TF", TensorFlow}, {"TORCH", Torch}},
            "The model's format, if its name does not tell. Only ONNX, TFLITE and MNN are supported"));
    group.add_option_function<std::string>(
        "--bizCode", [&](const std::string& code) { options.metadata["bizCode"] = code; }, "Store this as metadata");
    // Callbacks run in the order in which they are added, so --weightQuantBits overrides --fp16.
    group.add_flag_callback("--fp16", [&] { options.weights = Mode::Fp16; }, "Store the weights as 16-bit floats");
    const auto setBits = [&](int bits) {
        if (bits != 0 && bits != 4 && bits != 8)
            throw UsageError(formatted("--weightQuantBits takes 4 or 8, not {}", bits));
        if (bits != 0) options.weights = bits == 4 ? Mode::W4 : Mode::W8;
    };
    group.add_option_function<int>("--weightQuantBits", setBits, "Quantize the weights to int4 or int8")
        ->type_name("4|8");
    const auto setBlock = [&](int size) {
        if (size > 0 && size % 8 != 0)
            throw UsageError(formatted("--weightQuantBlock takes a multiple of 8, not {}", size));
        options.block = std::max(size, 0);
    };
    group.add_option_function<int>("--weightQuantBlock", setBlock, "The number of input channels that share one scale")
        ->type_name("N");
    const auto keepFormat = [](bool keeps) {
        if (!keeps) warn("--keepInputFormat is always on: inputs keep the source model's order of axes");
    };
    group.add_option_function<bool>("--keepInputFormat", keepFormat, "Always on")->expected(0, 1)->default_str("1");
    group.add_option("--optimizeLevel", "No effect: all optimizations are always on")
        ->check(CLI::Range(0, 2).description(""))
        ->type_name("0|1|2");
    group
        .add_option_function<bool>(
            "--saveExternalData",
            [](bool saves) {
                if (saves) warn("--saveExternalData writes no second file: a .minnow file holds weights of any size");
            },
            "No effect: a .minnow file holds its own weights")
        ->expected(0, 1)
        ->default_str("1");
    group.add_flag("--info", options.printsInfo, "Print the inputs, outputs and metadata. --output is optional");
}

void addConvert(CLI::App& app, ConvertOptions& options) {
    CLI::App& command = *app.add_subcommand("convert", "Convert an ONNX, TFLite or MNN model to a .minnow file");
    command.add_option("model", options.model, "The .onnx, .tflite or .mnn file");
    addOutput(command, options.output, Option::Optional);
    const auto addMetadata = [&](const std::string& name, const std::string& file) {
        options.metadata[name] = joined(io::readLines(file), "\n");
    };
    converter::Options& importing = options.converter;
    addOptions(
        command,
        {shapesOption(importing.shapes, "Fix an input's shape, and every dynamic size of the same name"),
         {"--allow-custom-ops", "", "Keep unknown ONNX ops, for the app to supply", &importing.allowCustomOps},
         textOption("--signature", "KEY", importing.signature,
                    "Convert this signature of a TFLite model, with its names"),
         {"--state", "", "Give each TFLite variable an input NAME and an output NAME.next", &importing.exposesState},
         textOption("--op-list", "FILE", options.opList, "Add the model's ops to this list, for a reduced build"),
         pairOption("--metadata", "NAME=FILE", addMetadata, "Store a text, such as labels, in the model (repeatable)"),
         limitsOption(importing.limits)});
    addDetection(command, options.yolo);
    addMnnFlags(command, options);
    options.converter.warn = warn;
    command.footer("Example: minnow convert resnet.onnx -o resnet.minnow");
    // The callback checks this, because CLI11's excludes() would take the value of an unknown flag for the model, and
    // so hide the error about that flag.
    command.callback([&] {
        if (command.count("model") > 0 && command.count("--modelFile") > 0)
            throw UsageError("the model is given twice");
        convert(options);
    });
}

void addQuantize(CLI::App& app, QuantizeOptions& options) {
    CLI::App& command = *app.add_subcommand("quantize", "Quantize a model, and report its size, speed and error");
    addModel(command, options);
    addOutput(command, options.output);
    addOptions(command, quantizerOptions(options.quantizer));
    command.add_flag_callback(
        "--no-bias-correction", [&] { options.quantizer.correctsBias = false; },
        "Do not subtract each layer's mean error from its bias");
    command.footer(
        "Example: minnow quantize resnet.onnx -o resnet.minnow --mode static --calibration images --mean "
        "0.485,0.456,0.406 --std 0.229,0.224,0.225");
    command.callback([&] { quantize(options); });
}

void addRun(CLI::App& app, RunOptions& options) {
    CLI::App& command = *app.add_subcommand("run", "Run a model once, and write output_0.npy, output_1.npy, ...");
    addModel(command, options);
    addInputFlags(command, options.inputs);
    command
        .add_option("--output-dir", options.outputFolder, "The folder for the outputs, created if missing (default: .)")
        ->type_name("DIR");
    command.add_option("--labels", options.labels, "A file with one class name a line, to print the top five")
        ->type_name("FILE");
    addOptions(command, sessionOptions(options.config));
    command.footer(
        "Example: minnow run resnet.minnow --input cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels "
        "labels.txt");
    command.callback([&] { run(options); });
}

void addCheck(CLI::App& app, CheckOptions& options) {
    CLI::App& command = *app.add_subcommand(
        "check", "Compare a backend with the reference kernels, and name the first node that differs");
    addModel(command, options, "A .minnow, .onnx, .tflite or .mnn file, or a folder in the layout of ONNX's tests");
    addInputFlags(command, options.inputs);
    addOption(
        command,
        realOption("--tolerance", "SHARE", options.tolerance, 0, DBL_MAX,
                   "The allowed error, relative to an output's largest value (default: 0.001; 0.02 at low precision; "
                   "0.1 with int8 activations)"));
    addOptions(command, sessionOptions(options.config));
    command.footer("Example: minnow check resnet.minnow --backend vulkan");
    command.callback([&] { check(options); });
}

void addInspect(CLI::App& app, InspectOptions& options) {
    CLI::App& command =
        *app.add_subcommand("inspect", "Show a model's inputs, outputs and memory, and where each kernel runs");
    addModel(command, options);
    command.add_flag("--json", options.json, "Print JSON");
    addOptions(command, sessionOptions(options.config));
    command.footer("Example: minnow inspect resnet.minnow --backend vulkan");
    command.callback([&] { inspect(options); });
}

void addProfile(CLI::App& app, ProfileOptions& options) {
    CLI::App& command = *app.add_subcommand("profile", "Show median time, GFLOPS and GB/s by kernel and by op");
    addModel(command, options);
    addInputFlags(command, options.inputs);
    addOption(command, countOption("--runs", options.runs, 1, "The number of timed runs (default: 20)"));
    command.add_option("--trace", options.trace, "Write the runs as a trace that Perfetto opens")
        ->type_name("FILE.json");
    command.add_flag("--json", options.json, "Print JSON");
    addOptions(command, sessionOptions(options.config));
    command.footer("Example: minnow profile resnet.minnow --threads 1 --trace resnet.json");
    command.callback([&] { profile(options); });
}

void addTune(CLI::App& app, TuneOptions& options) {
    CLI::App& command = *app.add_subcommand(
        "tune", "Autotune GPU kernels into a cache file, like --tune heavy with no time limit. It can resume");
    addModel(command, options);
    addOptions(command, sessionOptions(options.config));
    command.get_option("--cache")->required();
    command.footer("Example: minnow tune resnet.minnow --backend vulkan --cache resnet.cache");
    command.callback([&] { tune(options); });
}

void addPrecompile(CLI::App& app, PrecompileOptions& options) {
    CLI::App& command =
        *app.add_subcommand("precompile", "Add Vulkan SPIR-V to a model, for a build with no shader compiler");
    addModel(command, options);
    addOutput(command, options.output);
    command.add_option("--profile", options.profiles, "The device classes to compile for (default: baseline)")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("baseline,mobile,desktop");
    ScheduleConfig& config = options.config;
    const auto addState = [&](const std::string& input, const std::string& from) {
        config.states.emplace(input, from);
    };
    addOptions(command,
               {precisionOption(config.precision, "The precision of the app's sessions (default: high)"),
                shapesOption(config.shapes, "The first shape that the app gives a dynamic input (repeatable)"),
                listOption("--compute", "NAME", config.outputs, "An entry of ScheduleConfig::outputs (repeatable)"),
                pairOption("--state", "INPUT=OUTPUT", addState, "An entry of ScheduleConfig::states (repeatable)")});
    command.footer(
        "Example: minnow precompile resnet.minnow -o ready.minnow --profile baseline,mobile --precision low");
    command.callback([&] {
        if constexpr (MINNOW_PRECOMPILES) return precompile(options);
        unsupported("this build of Minnow has no shader compiler");
    });
}

/// Parses the arguments, and runs the callback of the chosen command. Returns false if it printed the help or the
/// version instead.
bool parse(CLI::App& app, int argc, char** argv) {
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

int dispatch(int argc, char** argv) {
    CLI::App app("Minnow runs neural networks on the CPU, Vulkan and OpenCL.", "minnow");
    ConvertOptions convertOptions;
    QuantizeOptions quantizeOptions;
    RunOptions runOptions;
    CheckOptions checkOptions;
    InspectOptions inspectOptions;
    ProfileOptions profileOptions;
    TuneOptions tuneOptions;
    PrecompileOptions precompileOptions;
    addConvert(app, convertOptions);
    addQuantize(app, quantizeOptions);
    addRun(app, runOptions);
    addCheck(app, checkOptions);
    addInspect(app, inspectOptions);
    addProfile(app, profileOptions);
    addTune(app, tuneOptions);
    addPrecompile(app, precompileOptions);
    app.add_subcommand("devices", "List each backend's devices, or why it has none")->callback(listDevices);
    app.require_subcommand(0, 1);
    if (parse(app, argc, argv) && app.get_subcommands().empty()) throw UsageError("a command is needed");
    return 0;
}

}  // namespace

bool parseOptions(int argc, char** argv, const OptionList& options, const char* name, const char* description,
                  const char* example) {
    CLI::App app(description, name);
    addOptions(app, options);
    app.footer(formatted("Example: {} {}", name, example));
    return parse(app, argc, argv);
}

int runCommandLine(int argc, char** argv) {
    return reportFailures([&] { return dispatch(argc, argv); });
}

}  // namespace minnow::impl::cli
