#include "zluda/driver/core/exports.h"

#include <algorithm>

#include "zluda/common/settings.h"
#include "zluda/driver/core/call.h"

namespace zluda::driver {

void api::cuDriverGetVersion(int* version) { required(version) = driver_version; }

CUresult api::cuGetProcAddress_v2(const char* symbol, void** function, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult* status) {
    required(function) = nullptr;
    require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, "a flag is unknown");
    std::string_view family = &required(symbol);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    // The CUDA 12.0 runtime asks for one name with its suffix.
    if (constexpr std::string_view suffix = "_ptsz"; family.ends_with(suffix)) {
        family.remove_suffix(suffix.size());
        per_thread = true;
    }

    const auto by_family = [](const Export& a, const Export& b) { return a.family < b.family; };
    const auto [first, last] = std::equal_range(exports().begin(), exports().end(), Export{family}, by_family);
    for (const Export& candidate : std::span(first, last)) {
        if (candidate.version <= version && (per_thread || !candidate.per_thread)) *function = candidate.function;
    }
    set_if_wanted(status, *function       ? CU_GET_PROC_ADDRESS_SUCCESS
                          : first == last ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                                          : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    // A caller that takes the status learns of a miss from it, as cuda.h says. Older runtimes need the error.
    return *function || status ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult api::cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags) {
    return api::cuGetProcAddress_v2(symbol, function, version, flags, nullptr);
}

}  // namespace zluda::driver
