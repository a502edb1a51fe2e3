#pragma once

#include <span>

#include "core/base/error.hpp"
#include "core/base/os/process.hpp"

namespace minnow::impl::gpu {

/// Refuses a forked child the use of a driver that its parent had loaded. Its calls would never return.
inline void expectDriverThreads(const ForkGuard& loadedIn) {
    if (loadedIn.isForked())
        fail(Fault::Device, "the driver was loaded before this process was forked; start the process by spawning it");
}

/// Opens the first of the libraries that exists. It stays loaded, since drivers leave threads and exit handlers behind.
/// `first` is the process that first asked for it.
inline void* openDriver(std::span<const char* const> names, const ForkGuard& first) {
    expectDriverThreads(first);
    for (const char* name : names) {
        if (void* library = loadLibrary(name)) return library;
    }
    fail(Fault::Device, "no driver is installed ({} cannot be loaded)", names[0]);
}

/// Gives the function to call in the place of one of a driver's. Tests count the calls so, and make them fail.
using Interposer = void* (*)(const char* name, void* function);

/// Sets `function` to `address`, which the driver gave for `name`.
template <class Function, class Address>
void setEntry(Function& function, Address address, const char* name, Interposer interpose = nullptr) {
    if (!address) fail(Fault::Device, "the driver lacks {}", name);
    void* found = reinterpret_cast<void*>(address);
    function = reinterpret_cast<Function>(interpose ? interpose(name, found) : found);
}

}  // namespace minnow::impl::gpu
