// NVIDIA's declarations, with every version of every function under its exported name.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

#include "generated/exact_names.h"

// The header with these three is in none of the packages that nvcc needs.
enum CUoutput_mode : int;
extern "C" {
CUresult cuProfilerInitialize(const char* configFile, const char* outputFile, CUoutput_mode outputMode);
CUresult cuProfilerStart();
CUresult cuProfilerStop();
}
