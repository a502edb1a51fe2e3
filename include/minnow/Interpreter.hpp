#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "minnow/Session.hpp"

namespace minnow {

/// A model, and the devices, threads and packed weights that its sessions share. Any thread may use it.
///
///     auto net = minnow::Interpreter::createFromFile("model.minnow");
///     auto session = net->createSession(minnow::ScheduleConfig{});
///     float* input = net->getSessionInput(session)->host<float>();
///     ...
///     net->runSession(session);
///     const float* output = net->getSessionOutput(session)->host<float>();
// NOLINTBEGIN(readability-convert-member-functions-to-static): these are the calls that MNN's users know
class Interpreter {
public:
    using SessionPointer = std::shared_ptr<Session>;

    /// An input or output of the model.
    struct Port {
        std::string name;
        DataType type;
        std::vector<int64_t> shape;          ///< -1 where dynamic.
        std::vector<std::string> shapeText;  ///< Such as "3", "batch" or "2*batch".
    };

    /// The file is mapped, and must not change while it is in use.
    static std::unique_ptr<Interpreter> createFromFile(const std::string& path) {
        return std::make_unique<Interpreter>(
            detail::create(minnow_interpreter_create_from_file, minnow_interpreter_destroy, path.c_str()));
    }

    /// The bytes are copied.
    static std::unique_ptr<Interpreter> createFromBuffer(const void* data, size_t size) {
        return std::make_unique<Interpreter>(
            detail::create(minnow_interpreter_create_from_buffer, minnow_interpreter_destroy, data, size));
    }

    explicit Interpreter(detail::Handle<minnow_interpreter> handle) : handle_(std::move(handle)) {}

    /// In the source model's order.
    std::vector<Port> inputs() const { return ports(minnow_interpreter_input); }
    std::vector<Port> outputs() const { return ports(minnow_interpreter_output); }

    /// The texts that the model keeps, such as its labels, by name.
    std::map<std::string, std::string> metadata() const {
        std::map<std::string, std::string> texts;
        while (const char* name = minnow_interpreter_metadata_name(handle(), texts.size()))
            texts[name] = minnow_interpreter_metadata(handle(), name);
        return texts;
    }

    /// Later sessions take GPU programs and tuning results from this file. One that is missing, stale or damaged is
    /// empty.
    void setCacheFile(const std::string& path) const {
        detail::check(minnow_interpreter_set_cache_file(handle(), path.c_str()));
    }
    /// Replaces the file, atomically, if any session has added anything.
    void updateCacheFile(const SessionPointer& /*session*/ = nullptr) const {
        detail::check(minnow_interpreter_update_cache_file(handle()));
    }

    /// Places, compiles and tunes. The session is ready to run.
    SessionPointer createSession(const ScheduleConfig& config = {}) const {
        return std::make_shared<Session>(
            detail::create(minnow_session_create, minnow_session_destroy, handle(), detail::toHandle(config).get()));
    }

    /// The tensor belongs to the session. With no name it is the first.
    Tensor* getSessionInput(const SessionPointer& session, const char* name = nullptr) const {
        return checked(session).find(minnow_session_input, name);
    }
    Tensor* getSessionOutput(const SessionPointer& session, const char* name = nullptr) const {
        return checked(session).find(minnow_session_output, name);
    }

    /// Changes an input's dynamic sizes. Its elements are unspecified afterwards.
    void resizeTensor(Tensor* tensor, const std::vector<int64_t>& shape) const {
        detail::check(minnow_tensor_resize(Tensor::handleOf(tensor), shape.data(), shape.size()));
    }

    /// Plans for the inputs' present shapes. A run does so itself if it has to.
    void resizeSession(const SessionPointer& session) const {
        detail::check(minnow_session_resize(checked(session).handle()));
    }

    /// Returns when the outputs are ready.
    void runSession(const SessionPointer& session) const {
        detail::check(minnow_session_run(checked(session).handle()));
    }

    minnow_interpreter* handle() const { return handle_.get(); }

private:
    static Session& checked(const SessionPointer& session) {
        if (!session) throw Error(MINNOW_INVALID_ARGUMENT, "the session is null");
        return *session;
    }

    std::vector<Port> ports(const minnow_port_info* (*get)(const minnow_interpreter*, size_t)) const {
        std::vector<Port> list;
        while (const minnow_port_info* info = get(handle(), list.size())) {
            list.push_back({info->name,
                            static_cast<DataType>(info->type),
                            {info->sizes, info->sizes + info->rank},
                            {info->size_texts, info->size_texts + info->rank}});
        }
        return list;
    }

    detail::Handle<minnow_interpreter> handle_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace minnow
