// In place of picture.cpp, in a build without stb and libexif.
#include "core/base/error.hpp"
#include "io/picture.hpp"

namespace minnow::impl::io {

Tensor readPicture(const std::filesystem::path& path, DataType /*type*/,
                   Sizes /*shape*/,  // NOLINT(performance-unnecessary-value-param)
                   const Normalization& /*normalization*/) {
    unsupported("this build reads no pictures; save \"{}\" as a .npy file", path.string());
}

}  // namespace minnow::impl::io
