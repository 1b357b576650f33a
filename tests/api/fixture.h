#pragma once

#include <catch2/catch.hpp>
#include <cstring>
#include <future>
#include <string>
#include <vector>

#include "tests/api/recorder.h"

#define FAILS(code, ...) api_test::expect(code, __VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
#define OK(...) FAILS(CUDA_SUCCESS, __VA_ARGS__)
#define INVALID(...) FAILS(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__)

namespace api_test {

void expect(CUresult wanted, CUresult result, const char* call, const char* file, int line);

/// The kernels `add(int* cells, int amount)` for one cell a thread, and `scale(int* cells)`, which multiplies by the
/// variable `factor` (3 at first); and the managed variable `shared_count` (7 at first).
extern const char* const kernels_ptx;
/// A module around `body`.
std::string module_text(const std::string& body);

using Ints = std::vector<int>;

/// A new context, which is current while this lives, with kernels_ptx loaded and eight zeroed cells.
class Session {
public:
    /// The test runs twice for `both`: the second time with the per-thread-stream forms of all calls.
    enum class Forms : uint8_t { both, legacy };

    explicit Session(Forms forms = Forms::both);
    Session(const Session&) = delete;
    ~Session();

    static constexpr size_t cell_count = 8, cell_bytes = cell_count * sizeof(int);

    /// Queues the addition of `amount` to each cell.
    CUresult add_to_cells(int amount, CUstream queue);
    /// The value of all cells, after all work has ended.
    int cell_value() const;

    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction add = nullptr, scale = nullptr;
    CUdeviceptr cells = 0;
    CUstream stream = nullptr;  ///< does not block on the legacy stream
};

/// Holds up a stream until it is opened, so that tests of order need no timing.
class Gate {
public:
    explicit Gate(CUstream stream);
    Gate(const Gate&) = delete;
    ~Gate() { open(); }
    void open();

private:
    std::promise<void> opened_;
    bool is_open_ = false;
};

int attribute(CUdevice_attribute which);
int device_count();
CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent new_event(unsigned flags = CU_EVENT_DEFAULT);
CUdeviceptr upload(const Ints& values);
/// Waits for the context first.
Ints download(CUdeviceptr address, size_t count);
Ints counting(size_t count);
CUresult launch(CUfunction function, unsigned threads, CUstream stream, std::vector<void*> arguments);
inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

/// A path in a folder that is removed at exit.
std::string scratch_path(const std::string& name);

/// Runs a hidden test case in a new process, which must pass, and returns its output. `settings` are NAME=VALUE.
std::string run_child(const std::string& test, const std::vector<std::string>& settings = {});
std::string to_hex(const void* data, size_t bytes);
/// Reads what the parent has put in an environment variable with to_hex.
void from_parent(const char* variable, void* data, size_t bytes);

}  // namespace api_test
