// The one header that a program for MNN's Session API needs in place of its own. docs/mnn.md has the differences.
// As there, nothing throws: a failure is printed, and gives a null pointer, false or an ErrorCode.
#pragma once

#include "minnow/mnn/ImageProcess.hpp"
#include "minnow/mnn/Interpreter.hpp"
