// Stands in for the folder desktop/ in a build without the image and zip libraries, such as a phone's. Each function
// fails with a message that says so.

#include "core/base/error.hpp"
#include "io/decoded_image.hpp"
#include "io/zip.hpp"

namespace minnow::impl::io {

DecodedImage decodeImage(const std::filesystem::path& /*path*/) {
    unsupported("this build reads no images; save it as a .npy file");
}

std::vector<std::string> listZip(const std::filesystem::path& /*path*/) {
    unsupported("this build reads no zip archives, such as an .npz file or the metadata after a TFLite model");
}

std::string readZip(const std::filesystem::path& path, const std::string& /*name*/, size_t /*maxBytes*/) {
    return listZip(path).at(0);
}

}  // namespace minnow::impl::io
