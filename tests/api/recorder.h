// Stands between the tests and the driver. With ZLUDA_TEST_EVERY_CALL, the program fails unless every export that is
// not refused has succeeded at least once.
#pragma once

#include <span>

#include "zluda/api/cuda_types.h"

namespace api_test {

struct Export {
    const char* name;
    const char* family;
    int version;
    bool per_thread, refused;
};

std::span<const Export> exports();
/// The driver's function.
void* find(size_t index);
CUresult record(size_t index, CUresult result);

/// Sends each call to its _ptds or _ptsz form, if it has one.
inline bool use_per_thread_forms = false;

}  // namespace api_test
