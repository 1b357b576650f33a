#pragma once

#include <atomic>
#include <mutex>

#include "backend/device.h"
#include "hip_backend/abi.h"
#include "hip_backend/runtime/api.h"

namespace zluda::hip {

/// How many blocks have a place in the global memory that stands in for shared memory.
inline constexpr uint32_t spilling_blocks_per_multiprocessor = 4;

class Kernel final : public backend::Kernel {
public:
    Kernel(Gpu gpu, const backend::Code& code, backend::Variant variant);
    ~Kernel() override;

    uint32_t blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const override;

    /// Where BarrierState goes, and all the LDS of a launch beyond what the code object declares.
    uint32_t barrier_state(uint32_t dynamic_shared_bytes) const;
    uint32_t dynamic_lds_bytes(uint32_t dynamic_shared_bytes) const;

    const backend::CompiledKernel compiled;
    const Form form;
    ::hip::Function* function = nullptr;

private:
    Gpu gpu_;
    std::string image_;  ///< HIP may read it as late as the first launch
    ::hip::Module* module_ = nullptr;
};

/// HIP has one stack size for all of a device's kernels. It only grows.
class StackSize {
public:
    void raise_to(const Gpu& gpu, uint64_t bytes);

private:
    std::mutex mutex_;
    std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace zluda::hip
