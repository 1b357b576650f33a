// Resources of the program's that graphs keep alive.
#include <deque>
#include <mutex>

#include "support/os/process.h"
#include "zluda/driver/graph/graph.h"

namespace zluda::driver {
namespace {

/// Runs the program's destructors, in order, away from the driver's lock.
class Undertaker {
public:
    void post(CUhostFn destroy, void* argument) {
        const std::lock_guard lock(mutex_);
        pending_.emplace_back(destroy, argument);
        if (!std::exchange(is_running_, true)) os::start_quiet_thread([this] { work(); }).detach();
    }

private:
    void work() {
        const InCallback in_callback;
        std::unique_lock lock(mutex_);
        while (!pending_.empty()) {
            const auto [destroy, argument] = pending_.front();
            pending_.pop_front();
            lock.unlock();
            destroy(argument);
            lock.lock();
        }
        is_running_ = false;
    }

    std::mutex mutex_;
    std::deque<std::pair<CUhostFn, void*>> pending_;
    bool is_running_ = false;
};

/// Its handle is valid while `life` has an owner: the program, a graph or a launch.
struct UserObject : Object {
    using Handle = CUuserObject;
    static constexpr const char* kind = "user object";

    std::weak_ptr<void> life;
    std::shared_ptr<void> held;  ///< for all of the program's own references
    uint64_t references = 0;

    void release(unsigned count) {
        require(count <= references, "the program does not hold so many references");
        references -= count;
        if (references == 0) held = nullptr;
    }
};

std::shared_ptr<UserObject> find_counted(CUuserObject handle, unsigned count) {
    require(count > 0 && count <= INT32_MAX, "the count is out of range");
    return find<UserObject>(handle, CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

void api::cuUserObjectCreate(CUuserObject* result, void* argument, CUhostFn destroy, unsigned count, unsigned flags) {
    require(result && destroy, "a pointer argument is null");
    require(count > 0 && count <= INT32_MAX, "the count is out of range");
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "the flags must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    const auto object = create<UserObject>();
    object->held = std::shared_ptr<void>(object.get(), [=](void* ended) {
        static Undertaker& undertaker = *new Undertaker;
        static_cast<UserObject*>(ended)->withdraw();
        undertaker.post(destroy, argument);
    });
    object->life = object->held;
    object->references = count;
    *result = handle_of(*object);
}

void api::cuUserObjectRetain(CUuserObject handle, unsigned count) {
    const auto object = find_counted(handle, count);
    object->held = object->life.lock();
    object->references += count;
}

void api::cuUserObjectRelease(CUuserObject handle, unsigned count) { find_counted(handle, count)->release(count); }

void api::cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count, unsigned flags) {
    require_flags(flags, CU_GRAPH_USER_OBJECT_MOVE);
    const auto graph = find_graph(graph_handle);
    const auto object = find_counted(handle, count);
    const std::shared_ptr<void> life = object->life.lock();
    if (flags) object->release(count);
    Graph::UserReferences& held = graph->user_objects[handle];
    held = {life, held.count + count};
}

void api::cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count) {
    const auto graph = find_graph(graph_handle);
    const auto object = find_counted(handle, count);
    const auto held = graph->user_objects.find(handle);
    require(held != graph->user_objects.end() && count <= held->second.count,
            "the graph does not hold so many references");
    held->second.count -= count;
    if (held->second.count == 0) graph->user_objects.erase(held);
}

}  // namespace zluda::driver
