#include "zluda/driver/core/exports.h"

#include "zluda/common/settings.h"
#include "zluda/driver/core/call.h"

namespace zluda::driver {

void api::cuDriverGetVersion(int* version) { required(version) = driver_version; }

CUresult api::cuGetProcAddress_v2(const char* symbol, void** function, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult* status) {
    required(function) = nullptr;
    require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, "a flag is unknown");
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const FoundExport found = find_export(exports(), &required(symbol), version, per_thread);
    *function = found.function;
    set_if_wanted(status, *function              ? CU_GET_PROC_ADDRESS_SUCCESS
                          : !found.family_exists ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                                                 : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    // A caller that takes the status learns of a miss from it, as cuda.h says. Older runtimes need the error.
    return *function || status ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult api::cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags) {
    return api::cuGetProcAddress_v2(symbol, function, version, flags, nullptr);
}

}  // namespace zluda::driver
