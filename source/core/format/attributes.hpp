#pragma once

#include "core/ops/ops.hpp"
#include "model_generated.h"

namespace minnow::impl {

/// An op's attributes as the schema holds them, and back. Subgraphs are the caller's to carry.
schema::OpUnion storeAttributes(Op op);
Op loadAttributes(const schema::OpUnion& stored);

DataType loadType(schema::DataType stored);

}  // namespace minnow::impl
