// Intel's OpenCL CPU runtime, opened directly: a loader would also open whatever else the machine has.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <cstdlib>
#include <string>

#include "support/error.h"
#include "support/os/library.h"

struct OpenCl {
    const cl_icd_dispatch* call = nullptr;
    cl_device_id device = nullptr;
    cl_context context = nullptr;

    static void check(cl_int status) {
        if (status != CL_SUCCESS) zluda::fail(zluda::Status::internal, "OpenCL error {}", status);
    }

    OpenCl() {
        const char* path = std::getenv("ZLUDA_TEST_INTEL_OPENCL");
        const zluda::os::Library runtime(path ? path : "ZLUDA_TEST_INTEL_OPENCL is not set");
        const auto extension = reinterpret_cast<void* (*)(const char*)>(runtime.find("clGetExtensionFunctionAddress"));
        cl_platform_id platform = nullptr;
        check(
            reinterpret_cast<decltype(&clGetPlatformIDs)>(extension("clIcdGetPlatformIDsKHR"))(1, &platform, nullptr));
        call = *reinterpret_cast<const cl_icd_dispatch**>(platform);
        check(call->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
        cl_int status = CL_SUCCESS;
        context = call->clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        check(status);
    }

    cl_command_queue create_queue() const {
        cl_int status = CL_SUCCESS;
        cl_command_queue queue = call->clCreateCommandQueueWithProperties(context, device, nullptr, &status);
        check(status);
        return queue;
    }

    /// Null if it fails, with the reason in `log`.
    cl_program build(std::string_view spirv, const char* options, std::string& log) const {
        cl_int status = CL_SUCCESS;
        cl_program program = call->clCreateProgramWithIL(context, spirv.data(), spirv.size(), &status);
        log = "this is not SPIR-V";
        return finish(program, options, log);
    }

    /// The same for a binary that the runtime has made.
    cl_program load(std::string_view binary, const char* options, std::string& log) const {
        const size_t size = binary.size();
        const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
        log = "this is not a binary for this device";
        return finish(call->clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr), options,
                      log);
    }

private:
    cl_program finish(cl_program program, const char* options, std::string& log) const {
        if (!program || call->clBuildProgram(program, 1, &device, options, nullptr, nullptr) == CL_SUCCESS)
            return program;
        log.assign(1 << 16, '\0');
        call->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
        log.resize(log.find('\0'));
        call->clReleaseProgram(program);
        return nullptr;
    }
};
