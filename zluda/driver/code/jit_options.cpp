#include "zluda/driver/code/jit_options.h"

#include <chrono>
#include <cstring>

#include "zluda/driver/core/device.h"

namespace zluda::driver {

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values) {
    require(count == 0 || (options && values), "the options are null");
    for (unsigned i = 0; i < count; ++i) {
        const auto size_of = [&](Log& log) {
            log.capacity = static_cast<unsigned>(address_of(values[i]));
            log.used = &values[i];
        };
        require(static_cast<unsigned>(options[i]) < CU_JIT_NUM_OPTIONS, "an option is unknown");
        switch (options[i]) {
        case CU_JIT_INFO_LOG_BUFFER: information_.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_ERROR_LOG_BUFFER: errors_.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: size_of(information_); break;
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: size_of(errors_); break;
        case CU_JIT_WALL_TIME: wall_time_ = &values[i]; break;
        case CU_JIT_GLOBAL_SYMBOL_COUNT:
            if (static_cast<unsigned>(address_of(values[i])) == 0) break;
            fail(Status::not_supported, "CU_JIT_GLOBAL_SYMBOL_NAMES is not supported: variables cannot be relocated");
        default: break;
        }
    }
    information_.write();
    errors_.write();
}

// An empty log leaves its size alone, since programs pass the same arrays to their next call.
void JitOptions::Log::append(const std::string& line) {
    text += (text.empty() ? "" : "\n") + line;
    write();
    if (used) *used = pointer_to(buffer && capacity ? std::min(text.size() + 1, capacity) : 0);
}

void JitOptions::Log::write() const { copy_text(text, buffer, capacity); }

void JitOptions::logging(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    try {
        work();
    } catch (const std::runtime_error& error) {
        errors_.append(error.what());
        throw;
    }
    milliseconds_ += std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (wall_time_) std::memcpy(static_cast<void*>(wall_time_), &milliseconds_, sizeof milliseconds_);
}

}  // namespace zluda::driver
