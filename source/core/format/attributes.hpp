// Converts the attributes of each op between the structs of core/ops/ops.hpp and the tables of schema/model.fbs. A new
// op needs its table in the list in attributes.cpp, and a link() for its fields.

#pragma once

#include "core/ops/ops.hpp"
#include "model_generated.h"

namespace minnow::impl {

/// These convert an op's attributes to the schema's form, and back. The caller handles subgraphs.
schema::OpUnion storeAttributes(Op op);
Op loadAttributes(const schema::OpUnion& stored);

DataType loadType(schema::DataType stored);

}  // namespace minnow::impl
