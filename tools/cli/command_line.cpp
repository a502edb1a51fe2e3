#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "io/files.hpp"

namespace minnow::impl::cli {
namespace {

std::pair<std::string, std::string> sidesOf(const std::string& argument, std::string_view usage) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) throw UsageError(formatted("{}, not \"{}\"", usage, argument));
    return {argument.substr(0, equals), argument.substr(equals + 1)};
}

void addModel(CLI::App& command, auto& options, const char* help = "A .minnow, .onnx, .tflite or .mnn file") {
    command.add_option("model", options.model, help)->required();
    addLimits(command, options.limits);
}

void addImageFlags(CLI::App& command, io::Normalization& normalization) {
    command
        .add_option("--mean", normalization.mean,
                    "Subtracted from an image's pixels, which run from 0 to 1, or to 255 if a value here or in --std "
                    "is above 1")
        ->delimiter(',')
        ->type_name("R,G,B");
    command.add_option("--std", normalization.deviation, "What the pixels are then divided by")
        ->delimiter(',')
        ->type_name("R,G,B")
        ->check(CLI::PositiveNumber.description(""));
}

void addInputFlags(CLI::App& command, InputOptions& options) {
    command
        .add_option("--input", options.files,
                    "A .npy or .npz file, or a JPEG, PNG, WebP, BMP, GIF, TIFF or PPM image, once for each input. An "
                    "input left out gets seeded values")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    addImageFlags(command, options.normalization);
}

void addSessionFlags(CLI::App& command, ScheduleConfig& config) {
    const auto setBackends = [&config](const std::string& list) {
        config.backends.clear();
        for (const std::string& name : CLI::detail::split(list, ',')) {
            constexpr std::array kAll{minnow::Backend::Cpu, minnow::Backend::Vulkan, minnow::Backend::OpenCL,
                                      minnow::Backend::Auto};
            const auto* found =
                std::ranges::find(kAll, name, [](minnow::Backend backend) { return minnow::nameOf(backend); });
            if (found == kAll.end())
                throw UsageError(formatted("--backend takes cpu, vulkan, opencl or auto, not \"{}\"", name));
            config.backends.push_back(*found);
        }
    };
    command
        .add_option_function<std::string>(
            "--backend", setBackends,
            formatted(
                "Default: {}. auto is the fastest device. Of a list such as vulkan,cpu the first that works is used",
                minnow::nameOf(config.backends[0])))
        ->type_name("cpu|vulkan|opencl|auto");
    addChoice(command, "--precision", config.precision, {{"high", Precision::High}, {"low", Precision::Low}},
              "Default: high, which is fp32");
    addCount(command, "--threads", config.numThread, 1, "CPU threads (default: 4, or as many as there are cores)");
    addShapes(command, config.shapes, "The shape of a dynamic input, once for each");
    addDeviceFlags(command, config);
}

void addDetection(CLI::App& command, std::optional<converter::YoloSettings>& yolo) {
    CLI::Option* detect = command
                              .add_option_function<std::string>(
                                  "--detect", [&](const std::string& /*kind*/) { yolo.emplace(); },
                                  "Append score filtering and NMS, which give boxes, scores and classes")
                              ->check(CLI::IsMember({"yolo"}).description(""))
                              ->type_name("yolo");
    const auto addShare = [&](const char* name, float converter::YoloSettings::* share, const char* help) {
        command
            .add_option_function<float>(
                name,
                [&yolo, share](float given) {
                    if (yolo) (*yolo).*share = given;
                },
                help)
            ->check(CLI::Range(0.0, 1.0).description(""))
            ->type_name("SHARE")
            ->needs(detect);
    };
    addShare("--min-score", &converter::YoloSettings::leastScore, "A box needs more (default: 0.25)");
    addShare("--max-overlap", &converter::YoloSettings::overlap, "Of two boxes of a class, as IoU (default: 0.45)");
    command
        .add_option_function<int>(
            "--max-boxes",
            [&](int most) {
                if (yolo) yolo->most = most;
            },
            "Default: 100")
        ->check(CLI::PositiveNumber.description(""))
        ->type_name("N")
        ->needs(detect);
}

/// Those of MNN's converter, so that a script which calls it needs only another program's name.
void addMnnFlags(CLI::App& command, ConvertOptions& options) {
    using converter::Format, quantizer::Mode;
    CLI::App& group = *command.add_option_group("As in MNN's converter");
    group.add_option("--modelFile", options.model, "The model")->type_name("FILE");
    group.add_option("--MNNModel", options.output, "As --output")
        ->type_name("FILE")
        ->excludes(command.get_option("--output"));
    addChoice(group, "-f,--framework", options.converter.format,
              {{"ONNX", Format::Onnx},
               {"TFLITE", Format::TfLite},
               {"MNN", Format::Mnn},
               {"CAFFE", Format::Caffe},
               {"TF", Format::TensorFlow},
               {"TORCH", Format::Torch}},
              "The model's format, if its name does not tell. Only the first three are read");
    group.add_option_function<std::string>(
        "--bizCode", [&](const std::string& code) { options.metadata["bizCode"] = code; }, "Kept as metadata");
    // Quantizing counts before --fp16, which is handled first.
    group.add_flag_callback("--fp16", [&] { options.weights = Mode::Fp16; }, "Store the weights as 16-bit floats");
    const auto setBits = [&](int bits) {
        if (bits != 0 && bits != 4 && bits != 8)
            throw UsageError(formatted("--weightQuantBits takes 4 or 8, not {}", bits));
        if (bits != 0) options.weights = bits == 4 ? Mode::W4 : Mode::W8;
    };
    group.add_option_function<int>("--weightQuantBits", setBits, "Store the weights in so many bits")->type_name("4|8");
    const auto setBlock = [&](int size) {
        if (size > 0 && size % 8 != 0)
            throw UsageError(formatted("--weightQuantBlock takes a multiple of 8, not {}", size));
        options.block = std::max(size, 0);
    };
    group.add_option_function<int>("--weightQuantBlock", setBlock, "With a scale for each so many inputs")
        ->type_name("N");
    const auto keepFormat = [](bool keeps) {
        if (!keeps) warn("--keepInputFormat is always on: inputs keep the source model's order of axes");
    };
    group.add_option_function<bool>("--keepInputFormat", keepFormat, "Always so")->expected(0, 1)->default_str("1");
    group.add_option("--optimizeLevel", "No effect: every optimization keeps the results")
        ->check(CLI::Range(0, 2).description(""))
        ->type_name("0|1|2");
    group
        .add_option_function<bool>(
            "--saveExternalData",
            [](bool saves) {
                if (saves) warn("--saveExternalData writes no second file: a .minnow file holds weights of any size");
            },
            "No effect")
        ->expected(0, 1)
        ->default_str("1");
    group.add_flag("--info", options.describes, "Print the inputs, outputs and metadata. It needs no output");
}

void addConvert(CLI::App& app, ConvertOptions& options) {
    CLI::App& command = *app.add_subcommand("convert", "Convert an ONNX, TFLite or MNN model to a .minnow file");
    command.add_option("model", options.model, "The .onnx, .tflite or .mnn file");
    command.add_option("-o,--output", options.output, "The .minnow file to write")->type_name("FILE");
    addShapes(command, options.converter.shapes, "Fix the shape of an input, and every size of the same name");
    command.add_flag("--allow-custom-ops", options.converter.allowCustomOps,
                     "Keep unknown ONNX ops, for the app to supply");
    command
        .add_option("--signature", options.converter.signature,
                    "Convert this function of a TFLite model, with its names")
        ->type_name("KEY");
    command.add_flag("--state", options.converter.exposesState,
                     "Give each variable of a TFLite model an input NAME and an output NAME.next");
    command
        .add_option("--op-list", options.opList, "Add the model's ops to this list, for a library that has no others")
        ->type_name("FILE");
    const auto addTexts = [&](const std::vector<std::string>& pairs) {
        for (const std::string& pair : pairs) {
            const auto [name, file] = sidesOf(pair, "--metadata takes NAME=FILE");
            options.metadata[name] = joined(io::readLines(file), "\n");
        }
    };
    command.add_option_function<std::vector<std::string>>("--metadata", addTexts, "Keep a text, such as the labels")
        ->allow_extra_args(false)
        ->type_name("NAME=FILE");
    addLimits(command, options.converter.limits);
    addDetection(command, options.yolo);
    addMnnFlags(command, options);
    options.converter.warn = warn;
    command.footer("Example: minnow convert resnet.onnx -o resnet.minnow");
    // Not by excludes(), which would take the value of an unknown flag for the model, and hide that flag.
    command.callback([&] {
        if (command.count("model") > 0 && command.count("--modelFile") > 0)
            throw UsageError("the model is given twice");
        convert(options);
    });
}

void addQuantizerFlags(CLI::App& command, quantizer::Options& options) {
    using quantizer::Method, quantizer::Mode;
    addChoice(command, "--mode", options.mode,
              {{"fp16", Mode::Fp16},
               {"w8", Mode::W8},
               {"w4", Mode::W4},
               {"dynamic", Mode::Dynamic},
               {"static", Mode::Static}},
              "Weights alone in 16, 8 or 4 bits; or 8-bit activations too, scaled in the run or by calibration");
    command.get_option("--mode")->required();
    command
        .add_option("--calibration", options.calibration,
                    "Images or arrays; with several inputs, an .npz file or a folder of NAME.npy for each sample")
        ->type_name("DIR");
    addImageFlags(command, options.normalization);
    addChoice(command, "--method", options.method,
              {{"minmax", Method::MinMax}, {"percentile", Method::Percentile}, {"kl", Method::Kl}},
              "How static ranges are chosen (default: minmax)");
    command.add_option("--percentile", options.percentile, "What that method keeps (default: 99.999)")
        ->type_name("P")
        ->check(CLI::Range(50.0, 100.0).description(""));
    command.add_flag_callback(
        "--no-bias-correction", [&] { options.correctsBias = false; }, "Leave each layer's mean error in");
    command
        .add_option("--max-error", options.maxError,
                    "Keep the layers that lose most in float, until the error is this share of the output's length")
        ->type_name("SHARE")
        ->check(CLI::NonNegativeNumber.description(""));
    addShapes(command, options.shapes,
              "The shape of a dynamic input, for images and seeded values. The file stays dynamic");
    addCount(command, "--threads", options.threads, 1, "CPU threads (default: 4, or as many as there are cores)");
}

void addQuantize(CLI::App& app, QuantizeOptions& options) {
    CLI::App& command = *app.add_subcommand("quantize", "Make a smaller model, and report its size, speed and error");
    addModel(command, options);
    command.add_option("-o,--output", options.output, "The .minnow file to write")->required()->type_name("FILE");
    addQuantizerFlags(command, options.quantizer);
    command.footer(
        "Example: minnow quantize resnet.onnx -o resnet.minnow --mode static --calibration images --mean "
        "0.485,0.456,0.406 --std 0.229,0.224,0.225");
    command.callback([&] { quantize(options); });
}

void addRun(CLI::App& app, RunOptions& options) {
    CLI::App& command = *app.add_subcommand("run", "Run a model once, and write output_0.npy, output_1.npy, ...");
    addModel(command, options);
    addInputFlags(command, options.inputs);
    command.add_option("--output-dir", options.outputFolder, "Created if need be (default: the current folder)")
        ->type_name("DIR");
    command.add_option("--labels", options.labels, "A text file with a line for each class, to name the top five")
        ->type_name("FILE");
    addSessionFlags(command, options.config);
    command.footer(
        "Example: minnow run resnet.minnow --input cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels "
        "labels.txt");
    command.callback([&] { run(options); });
}

void addCheck(CLI::App& app, CheckOptions& options) {
    CLI::App& command = *app.add_subcommand(
        "check", "Compare a backend with the reference kernels, and name the first node where they part");
    addModel(command, options, "A .minnow, .onnx, .tflite or .mnn file, or a folder in the layout of ONNX's tests");
    addInputFlags(command, options.inputs);
    command
        .add_option("--tolerance", options.tolerance,
                    "As a share of an output's largest value (default: 0.001; 0.02 at low precision; 0.1 with 8-bit "
                    "activations)")
        ->type_name("SHARE")
        ->check(CLI::NonNegativeNumber.description(""));
    addSessionFlags(command, options.config);
    command.footer("Example: minnow check resnet.minnow --backend vulkan");
    command.callback([&] { check(options); });
}

void addInspect(CLI::App& app, InspectOptions& options) {
    CLI::App& command =
        *app.add_subcommand("inspect", "Show a model's inputs, outputs and memory, and where each kernel runs");
    addModel(command, options);
    command.add_flag("--json", options.json, "Print JSON");
    addSessionFlags(command, options.config);
    command.footer("Example: minnow inspect resnet.minnow --backend vulkan");
    command.callback([&] { inspect(options); });
}

void addProfile(CLI::App& app, ProfileOptions& options) {
    CLI::App& command = *app.add_subcommand("profile", "Show time, GFLOPS and GB/s by source node and by op");
    addModel(command, options);
    addInputFlags(command, options.inputs);
    addCount(command, "--runs", options.runs, 1, "The runs whose median is shown (default: 20)");
    command.add_option("--trace", options.trace, "Write the runs as a trace that Perfetto opens")
        ->type_name("FILE.json");
    command.add_flag("--json", options.json, "Print JSON");
    addSessionFlags(command, options.config);
    command.footer("Example: minnow profile resnet.minnow --threads 1 --trace resnet.json");
    command.callback([&] { profile(options); });
}

void addTune(CLI::App& app, TuneOptions& options) {
    CLI::App& command = *app.add_subcommand(
        "tune",
        "Fill a cache ahead of time, as by --tune heavy with no time limit. It can be stopped, and then goes on");
    addModel(command, options);
    addSessionFlags(command, options.config);
    command.get_option("--cache")->required();
    command.footer("Example: minnow tune resnet.minnow --backend vulkan --cache resnet.cache");
    command.callback([&] { tune(options); });
}

void addPrecompile(CLI::App& app, PrecompileOptions& options) {
    CLI::App& command =
        *app.add_subcommand("precompile", "Add Vulkan's programs to a model, for a build with no shader compiler");
    addModel(command, options);
    command.add_option("-o,--output", options.output, "The .minnow file to write")->required()->type_name("FILE");
    command.add_option("--profile", options.profiles, "The classes of devices (default: baseline)")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("baseline,mobile,desktop");
    addChoice(command, "--precision", options.config.precision, {{"high", Precision::High}, {"low", Precision::Low}},
              "That of the app's sessions (default: high)");
    addShapes(command, options.config.shapes, "The first shape of a dynamic input, as the app gives it");
    command.add_option("--compute", options.config.outputs, "As ScheduleConfig::outputs, once for each")
        ->allow_extra_args(false)
        ->type_name("NAME");
    const auto addStates = [&](const std::vector<std::string>& pairs) {
        for (const std::string& pair : pairs) options.config.states.insert(sidesOf(pair, "--state takes INPUT=OUTPUT"));
    };
    command
        .add_option_function<std::vector<std::string>>("--state", addStates, "As ScheduleConfig::states, once for each")
        ->allow_extra_args(false)
        ->type_name("INPUT=OUTPUT");
    command.footer(
        "Example: minnow precompile resnet.minnow -o ready.minnow --profile baseline,mobile --precision low");
    command.callback([&] {
        if constexpr (MINNOW_PRECOMPILES) return precompile(options);
        unsupported("this build of Minnow has no shader compiler");
    });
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
    if (parseCommandLine(app, argc, argv) && app.get_subcommands().empty()) throw UsageError("a command is needed");
    return 0;
}

template <class Options>
Options parseFlags(std::vector<std::string>& flags, void (*add)(CLI::App&, Options&)) {
    CLI::App app;
    Options options;
    add(app, options);
    try {
        app.parse(flags);
    } catch (const CLI::ParseError& error) {
        throw UsageError(error.what());
    }
    return options;
}

}  // namespace

ScheduleConfig parseSessionFlags(std::vector<std::string> flags) { return parseFlags(flags, addSessionFlags); }
quantizer::Options parseQuantizerFlags(std::vector<std::string> flags) { return parseFlags(flags, addQuantizerFlags); }

int runCommandLine(int argc, char** argv) {
    return reportFailures([&] { return dispatch(argc, argv); });
}

}  // namespace minnow::impl::cli
