#include "converter/external_files.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::converter {
namespace {

namespace fs = std::filesystem;

bool liesIn(const fs::path& path, const fs::path& folder) {
    return std::ranges::mismatch(path, folder).in2 == folder.end();
}

/// Returns the model's path, and then that of each link's target in turn. Their folders are canonical.
std::vector<fs::path> chainOfLinks(fs::path model) {
    std::vector<fs::path> chain;
    std::error_code error;
    do {
        chain.push_back(fs::weakly_canonical(fs::absolute(model).parent_path(), error) / model.filename());
        model = chain.back().parent_path() / fs::read_symlink(chain.back(), error);
    } while (!error && fs::exists(model, error));
    return chain;
}

}  // namespace

const Bytes& ExternalFiles::open(const std::string& location) {
    const fs::path relative = fs::path(location).lexically_normal();
    if (const auto found = opened_.find(relative); found != opened_.end()) return found->second;
    if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
        location.find('\0') != std::string::npos)
        invalid("its data is not in the model's folder, but at \"{}\"", location);

    const std::vector<fs::path> models = chainOfLinks(model_);
    const bool isNamedAfterModel = relative == model_.filename().concat(".weight");
    std::error_code error;
    fs::path target;
    for (fs::path model : models) {
        target = fs::canonical(isNamedAfterModel ? model.concat(".weight") : model.parent_path() / relative, error);
        if (!error) break;
    }
    if (error) fail(Fault::Io, "cannot read \"{}\": {}", (model_.parent_path() / relative).string(), error.message());
    if (std::ranges::none_of(models, [&](const fs::path& model) { return liesIn(target, model.parent_path()); }))
        invalid("its data is not in the model's folder: \"{}\" is a link to \"{}\"", location, target.string());
    if (!fs::is_regular_file(target)) invalid("its data is at \"{}\", which is no file", location);
    if (fs::equivalent(target, output_, error))
        fail(Fault::InvalidArgument, "the output would replace the model's weights");
    const Bytes& file = opened_[relative] = Bytes::map(target);
    if (file.size > 0) about(formatted("\"{}\"", location), [&] { expectDownloaded(file); });
    if (builder_) builder_->addFile(file.size);
    return file;
}

}  // namespace minnow::impl::converter
