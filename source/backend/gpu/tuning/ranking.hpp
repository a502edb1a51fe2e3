#pragma once

#include "backend/gpu/kernel.hpp"

// What is decided about variants by their guessed costs alone.

namespace minnow::impl::gpu {

/// What tells a variant from its kernel's others.
std::string nameOf(const Variant& variant);
/// The index of the variant with this name, or else their count.
size_t findVariant(const Kernel& kernel, std::string_view name);

/// Drops the variants that pass a limit, and puts the others in the order in which they are worth timing.
void rankVariants(Kernel& kernel, const Hints& hints);

/// The kernel's preferred variant, or the most promising other if its loops are too long at these sizes. May throw
/// Declined.
size_t variantFor(const Kernel& kernel, const Bindings& sizes);

/// Lets kernels that differ only in their sizes take one general program, where it costs each of them little.
void sharePrograms(std::span<Kernel* const> kernels);

}  // namespace minnow::impl::gpu
