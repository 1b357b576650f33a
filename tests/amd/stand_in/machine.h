// The state behind the stand-in libamdhip64. It is set by variables of the environment:
//   ZLUDA_TEST_GFX       the processors, with commas between; one that ends in '*' is integrated
//   ZLUDA_TEST_COUNTS    a file that gets a line for each launch: the kernel, and its executed instructions by Category
//   ZLUDA_TEST_HIP_VERSION   what hipRuntimeGetVersion says
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

#include "ext/hip_abi.h"
#include "tests/amd/interpreter/dispatch.h"

#define X(name, ...) extern "C" [[gnu::visibility("default")]] hip::Result name(__VA_ARGS__);
HIP_FUNCTIONS(X)
#undef X

namespace hip {

struct Stream {
    explicit Stream(int owner);
    ~Stream();

    void push(std::function<void()> work);
    bool is_idle();
    void synchronize();

    const int device;

private:
    void serve();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> queue_;
    uint64_t pushed_ = 0, finished_ = 0;
    bool closing_ = false;
    std::thread thread_;
};

}  // namespace hip

namespace stand_in {

using hip::Result;

struct Device {
    amdgpu::Processor processor;
    bool integrated = false;
    std::atomic<size_t> stack_bytes = 1024;
};

struct Machine {
    std::deque<Device> devices;
    amdgpu::Memory memory;
    /// A kernel's fault, which every later wait reports.
    std::atomic<Result> fault = Result::success;

    std::mutex mutex;
    std::map<const void*, std::shared_ptr<hip::Stream>> streams;
    std::set<const void*> events, modules, functions;
};

Machine& machine();
int& current_device();

/// Ends the process: real HIP might fail, hang or quietly do something else.
[[noreturn]] void stop(const std::string& reason);
/// Stops unless the calling function is used rightly, which it never is from a host function.
void require(bool condition, const char* complaint, const char* function = __builtin_FUNCTION());
void require_live(const std::set<const void*>& handles, const void* handle,
                  const char* function = __builtin_FUNCTION());
/// The stream, which must be live and of the current device.
hip::Stream& stream_for_work(hip::Stream* stream, const char* function = __builtin_FUNCTION());
void synchronize_all();

}  // namespace stand_in
