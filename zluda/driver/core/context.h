#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <set>

#include "zluda/driver/core/call.h"
#include "zluda/driver/core/device.h"

namespace zluda::driver {

class Stream;

class Context : public Object {
public:
    using Handle = CUcontext;
    static constexpr const char* kind = "context";

    /// A green context has streams and events of its own, and shares all else with the primary one.
    enum class Role : uint8_t { primary, created, green };

    Context(Device& owner, Role its_role);

    /// The context that holds this one's memory and modules.
    Context& root() { return role == Role::green ? *device.primary : *this; }

    /// Throws the fault of an earlier kernel, which stays until the context is reset.
    void check() const;
    void record_fault(CUresult code, const std::string& message);

    /// Runs a wait on the device without the lock, then shows what kernels printed and throws their faults.
    void await(const std::function<void()>& wait);
    /// Likewise for a question that does not wait.
    bool poll(const std::function<bool()>& is_done);
    void synchronize();
    /// Waits for the work of this context and of those that share its memory, whether it fails or not.
    void drain();
    /// Drains, then destroys all that the context holds.
    void reset();

    Stream& legacy_stream();
    /// For the parts of other contexts' graphs that belong here.
    Stream& side_stream();
    Address heap();

    Device& device;
    const Role role;
    unsigned flags = 0;
    unsigned references = 0;
    bool active = false;
    uint32_t multiprocessors;
    std::array<size_t, CU_LIMIT_MAX> limits{};
    CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
    CUsharedconfig shared_config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
    std::set<CUcontext> peers;
    uint64_t launches = 0;
    bool has_barrier = false;  ///< cuCtxWaitEvent has put a wait into the side stream

    /// With those that were destroyed but still have work.
    std::vector<std::shared_ptr<Stream>> streams;
    /// Tells host functions that wait for a value to give up.
    std::atomic<bool> closing = false;

    /// What each copy of the CUDA runtime keeps here.
    struct Stored {
        void* value;
        void (*destroy)(CUcontext, void* key, void* value);
    };
    std::map<void*, Stored> storage;

    void set_limit(CUlimit limit, size_t value);
    static const std::set<Context*>& all();
    ~Context() override;

private:
    void set_defaults();
    void collect(const std::optional<Error>& failure);
    void wait_for_streams();

    std::shared_ptr<Stream> legacy_stream_, side_stream_;
    std::unique_ptr<Buffer> heap_;
    std::optional<ApiError> fault_;
};

/// The calling thread's context, which may have a fault or be inactive.
std::shared_ptr<Context> current_context_unchecked();
/// A context that can take work. Null means the calling thread's.
std::shared_ptr<Context> usable_context(CUcontext handle);
inline std::shared_ptr<Context> current_context() { return usable_context(nullptr); }
/// Null if the thread has none.
std::shared_ptr<Context> current_context_if_any();

void destroy_context(Context& context);

}  // namespace zluda::driver
