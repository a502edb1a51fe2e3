#pragma once

#include "cli/front_end.hpp"
#include "io/picture.hpp"

namespace minnow::impl::cli {

struct ConvertOptions {
    std::string model;
    std::string output;
};

struct RunOptions {
    std::string model;
    std::vector<std::string> inputs;  ///< NAME=FILE, or FILE for the first input.
    std::string outputFolder = ".";
    io::Normalization normalization;
    std::string labels;
    ScheduleConfig config;
};

struct InspectOptions {
    std::string model;
    bool json = false;
    ScheduleConfig config;
};

void convert(const ConvertOptions& options);
void run(const RunOptions& options);
void inspect(const InspectOptions& options);
void listDevices();

}  // namespace minnow::impl::cli
