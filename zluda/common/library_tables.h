// What our maths libraries get through cuGetExportTable: one table of the driver's, and one of the dumper's. They are
// built together, so the layouts may change, along with the digit in the id.
#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

namespace zluda {

/// Work for a tuned library. `queue` is one of the types in backend/native.h.
struct NativeWork {
    /// False if the library declined, having done nothing.
    bool (*run)(void* state, void* queue);
    /// Called once, when the work will never run again.
    void (*release)(void* state);
    void* state;
};

struct DriverTable {
    static constexpr char id[] = "zluda.driver.1..";

    /// Of the current context's device: "cpu" or "hip" if tuned libraries can work there.
    const char* (*backend)();
    /// Whether the bytes all lie in memory that the driver has handed out or registered.
    bool (*is_allocated)(uint64_t address, uint64_t bytes);
    /// Orders the work on the stream, or captures it. Returns a CUresult: CUDA_ERROR_NOT_SUPPORTED if it was declined.
    int (*submit)(CUstream_st* stream, NativeWork work);
};

struct LoggedArgument {
    enum class Kind : uint8_t { number, real, address };

    const char* name;
    Kind kind;
    int64_t number;
    double real;
};

struct DumperTable {
    static constexpr char id[] = "zluda.dumper.1..";

    void* (*enter)(const char* function, const LoggedArgument* arguments, size_t count);
    /// `reason` is null after a success.
    void (*leave)(void* call, int status, const char* status_name, const char* reason);
};

}  // namespace zluda
