// One way of running kernels: our driver, an OpenCL runtime, or C++.
#pragma once

#include <memory>

#include "bench/cpu/workloads.h"

namespace zluda::bench {

class Runner {
public:
    virtual ~Runner() = default;
    virtual std::string version() = 0;
    virtual bool can_run(const Workload& workload) = 0;
    /// Compiles the kernel and uploads its inputs. The output starts as zeros.
    virtual void prepare(const Workload& workload) = 0;
    virtual void launch() = 0;
    virtual void wait() = 0;
    virtual void write_output(const Bytes& output) = 0;
    virtual void read_output(Bytes& output) = 0;
    virtual void allocate_and_free(size_t bytes) = 0;
};

std::unique_ptr<Runner> make_cuda_runner();
/// The first platform that the OpenCL loader finds.
std::unique_ptr<Runner> make_opencl_runner();
std::unique_ptr<Runner> make_native_runner();

}  // namespace zluda::bench
