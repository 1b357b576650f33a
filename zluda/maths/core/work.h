// How a routine reaches the device: through the public driver API, so that streams, capture and dumps just work.
#pragma once

#include <functional>
#include <vector>

#include "zluda/maths/core/call.h"
#include "zluda/maths/kernels/element.h"

namespace zluda::maths {

using Stream = CUstream_st*;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

/// Memory that the program has lent.
struct Workspace {
    Address start = 0;
    Index bytes = 0;

    Workspace() = default;
    Workspace(const void* memory, size_t size)
        : start(address_of(memory)), bytes(memory ? static_cast<Index>(size) : 0) {}
};

enum class Backend : unsigned char { cpu, hip, other };

/// The device work of one call.
class Work {
public:
    /// A thread without a context gets the first device's, as it would from the CUDA runtime.
    explicit Work(Stream stream, Workspace workspace = {});
    Work(const Work&) = delete;

    /// The kernels stride over their work, so they may get fewer blocks than are asked for.
    template <typename Arguments>
    void launch(Type computed, Index blocks, const Arguments& arguments) {
        launch(Arguments::kernel, computed, blocks, &arguments);
    }
    template <typename Arguments>
    void launch_threads(Type computed, Index threads, const Arguments& arguments) {
        launch(computed, parts_of(threads, Arguments::kernel.threads), arguments);
    }

    void clear(Address address, Index bytes);
    void fill(Address address, Index words, unsigned word);
    /// Between any kinds of memory.
    void copy(Address to, Address from, Index row_bytes, Index rows = 1, Index to_pitch = 0, Index from_pitch = 0);
    void synchronise();
    bool is_done() const;
    bool is_captured() const;
    /// Of the work that `queue` queues. It waits for that.
    float milliseconds(const std::function<void()>& queue);

    Backend backend() const;
    static bool is_allocated(Address address, Index bytes);
    /// Orders a tuned library's work on the stream; see NativeWork. False if it declined.
    bool submit(std::function<bool(void* queue)> work);

private:
    friend class Scratch;
    void launch(const KernelName& kernel, Type computed, Index blocks, const void* arguments);

    Stream stream_;
    Workspace workspace_;
};

/// Temporary device memory for the work that is queued while it lives: from the workspace, or else from a pool.
class Scratch {
public:
    explicit Scratch(Work& work) : work_(work), unused_(work.workspace_) {}
    Scratch(const Scratch&) = delete;
    ~Scratch();

    /// Only the newest Scratch of a Work may take.
    Address take(Index count, Type type);

private:
    Work& work_;
    Workspace unused_;
    std::vector<Address> pooled_;
};

/// Throws unless the driver's call succeeded.
void check(int result, const char* action);

/// A scalar at a host address, which is read now, or at a device address.
Scalar scalar_at(const void* pointer, Type type, bool on_device = false);

}  // namespace zluda::maths
