#include "zluda/driver/core/errors.h"

#include <mutex>
#include <set>
#include <system_error>

#include "support/hash.h"
#include "support/log.h"
#include "zluda/driver/core/call.h"
#include "zluda/driver/core/exports.h"
#include "zluda/driver/core/logs.h"

namespace zluda::driver {
namespace {

/// For the errors whose names do not say enough.
const char* explanation(CUresult error) {
    switch (error) {
    case CUDA_SUCCESS: return "no error";
    case CUDA_ERROR_INVALID_VALUE: return "invalid argument";
    case CUDA_ERROR_NO_DEVICE: return "no CUDA-capable device is detected";
    case CUDA_ERROR_INVALID_DEVICE: return "invalid device ordinal";
    case CUDA_ERROR_INVALID_IMAGE: return "device kernel image is invalid";
    case CUDA_ERROR_INVALID_CONTEXT: return "invalid device context";
    case CUDA_ERROR_NO_BINARY_FOR_GPU: return "no kernel image is available for execution on the device";
    case CUDA_ERROR_INVALID_PTX: return "a PTX JIT compilation failed";
    case CUDA_ERROR_INVALID_HANDLE: return "invalid resource handle";
    case CUDA_ERROR_NOT_FOUND: return "named symbol not found";
    case CUDA_ERROR_NOT_READY: return "device not ready";
    case CUDA_ERROR_ILLEGAL_ADDRESS: return "an illegal memory access was encountered";
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return "too many resources requested for launch";
    case CUDA_ERROR_ASSERT: return "device-side assert triggered";
    case CUDA_ERROR_LAUNCH_FAILED: return "unspecified launch failure";
    case CUDA_ERROR_NOT_SUPPORTED: return "operation not supported";
    case CUDA_ERROR_UNKNOWN: return "unknown error";
    default: return nullptr;
    }
}

CUresult logged(const char* function, CUresult code, const char* message) {
    if (!is_forked()) log_error(format("{}: {}: {}", function, error_name(code), message));
    return code;
}

}  // namespace

void reject(CUresult code, const char* message) { throw ApiError(code, message); }

void copy_text(std::string_view text, char* buffer, size_t capacity) {
    if (buffer && capacity > 0) buffer[text.copy(buffer, capacity - 1)] = '\0';
}

CUresult code_of(Status status) {
    switch (status) {
    case Status::invalid_value: return CUDA_ERROR_INVALID_VALUE;
    case Status::invalid_image: return CUDA_ERROR_INVALID_IMAGE;
    case Status::no_ptx: return CUDA_ERROR_NO_BINARY_FOR_GPU;
    case Status::invalid_ptx:
    case Status::compiler_failed: return CUDA_ERROR_INVALID_PTX;
    case Status::not_supported: return CUDA_ERROR_NOT_SUPPORTED;
    case Status::not_found: return CUDA_ERROR_NOT_FOUND;
    case Status::no_device: return CUDA_ERROR_NO_DEVICE;
    case Status::out_of_memory: return CUDA_ERROR_OUT_OF_MEMORY;
    case Status::out_of_resources: return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    case Status::operating_system: return CUDA_ERROR_OPERATING_SYSTEM;
    case Status::illegal_address: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Status::misaligned_address: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Status::stack_overflow: return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case Status::launch_failed: return CUDA_ERROR_LAUNCH_FAILED;
    case Status::internal: break;
    }
    return CUDA_ERROR_UNKNOWN;
}

CUresult report_failure(const char* function) try {
    try {
        throw;
    } catch (const ApiError& error) {
        return logged(function, error.code(), error.what());
    } catch (const Error& error) {
        // Allocators run into the end of memory as a matter of course.
        if (error.status() != Status::out_of_memory) tell_user_once(error.what());
        return logged(function, code_of(error.status()), error.what());
    } catch (const std::bad_alloc&) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const std::system_error& error) {
        // This is how the lack of room for a thread shows.
        const bool lacks_room = error.code() == std::errc::resource_unavailable_try_again;
        tell_user_once(format("{} failed: {}", function, lacks_room ? "no thread can be started" : error.what()));
        return logged(function, lacks_room ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_OPERATING_SYSTEM, error.what());
    } catch (const std::exception& error) {
        tell_user_once(format("{} failed: {}", function, error.what()));
        return logged(function, CUDA_ERROR_UNKNOWN, error.what());
    }
} catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult refuse(const char* function, const char* reason) {
    tell_user_once(format("{} is not supported: {}", function, reason));
    return logged(function, CUDA_ERROR_NOT_SUPPORTED, reason);
}

void tell_user_once(const std::string& message) {
    static std::mutex mutex;
    static auto& told = *new std::set<Digest>;
    if (is_forked()) return;
    const std::lock_guard lock(mutex);
    if (told.insert(digest_of(message)).second) tell_user(message);
}

void api::cuGetErrorName(CUresult error, const char** text) {
    required(text) = error_name(error);
    require(*text, "no error has this number");
}

void api::cuGetErrorString(CUresult error, const char** text) {
    api::cuGetErrorName(error, text);
    if (const char* explained = explanation(error)) {
        *text = explained;
        return;
    }
    static auto& spelt_out = *new std::set<std::string>;
    std::string words = *text + std::string_view("CUDA_ERROR_").size();
    for (char& letter : words) {
        if (letter == '_') letter = ' ';
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    *text = spelt_out.insert(words).first->c_str();
}

}  // namespace zluda::driver
