#include "core/base/process.hpp"

#include <unistd.h>

namespace minnow::impl {

HomeProcess::HomeProcess() : id_(getpid()) {}

bool HomeProcess::isForked() const { return getpid() != id_; }

}  // namespace minnow::impl
