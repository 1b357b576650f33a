#pragma once

#include <mutex>

#include "ze_backend/abi.h"
#include "ze_backend/runtime/gpu.h"

namespace zluda::ze {

class Kernel final : public backend::Kernel {
public:
    /// Uses `code.native` if the driver takes it.
    Kernel(const Gpu& gpu, const backend::Code& code, Form form);

    uint32_t blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const override;
    std::string native_code() const override;

    const ptx::KernelFacts& facts() const { return facts_; }
    Form form() const { return form_; }

    /// `structure` is the kernel's first argument.
    void append(ze_command_list_handle_t list, std::span<const std::byte> structure,
                const backend::LaunchShape& shape) const;

private:
    ze_result_t build(ze_module_format_t format, const std::string& bytes, std::string& log);
    void set_shape(uint32_t threads, uint32_t dynamic_shared_bytes) const;

    const Gpu& gpu_;
    const ptx::KernelFacts facts_;
    const Form form_;
    bool is_fresh_ = false;
    Owned<ze_module_handle_t, &Api::zeModuleDestroy> module_;
    Owned<ze_kernel_handle_t, &Api::zeKernelDestroy> kernel_;
    // A kernel's handle holds the arguments of its next launch.
    mutable std::mutex mutex_;
    mutable uint32_t group_size_ = 0, shared_bytes_ = 0;
};

}  // namespace zluda::ze
