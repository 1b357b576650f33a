// A code object, mapped and ready to run. We map it ourselves because `dlopen` needs a file on an executable mount.
#pragma once

#include <atomic>
#include <optional>

#include "backend/discovery.h"
#include "cpu_backend/abi.h"
#include "cpu_backend/checks/abi.h"
#include "cpu_backend/runtime/announcement.h"
#include "cpu_backend/runtime/system.h"

namespace zluda::cpu {

/// On one multiprocessor.
uint32_t resident_blocks(uint32_t block_threads, uint64_t shared_bytes);

class Kernel final : public backend::Kernel {
public:
    Kernel(const backend::Code& code, const Options& options);

    uint32_t blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const override;

    const std::string& name() const { return facts_.name; }
    const ptx::KernelFacts& facts() const { return facts_; }
    const Checks& checks() const { return checks_; }
    const system::Pages& image() const { return *image_; }
    /// Null unless it was compiled for the checkers.
    const checks::SharedVariable* shared_variables() const { return shared_variables_; }
    Entry entry() const { return entry_; }
    const Descriptor& descriptor() const { return descriptor_; }

    /// As last measured, to judge whether a launch is worth waking other threads for.
    mutable std::atomic<float> nanoseconds_per_thread = 1e9F;

private:
    ptx::KernelFacts facts_;
    Checks checks_;
    std::optional<system::Pages> image_;
    std::optional<Announcement> announcement_;
    Entry entry_ = nullptr;
    const checks::SharedVariable* shared_variables_ = nullptr;
    Descriptor descriptor_{};
};

}  // namespace zluda::cpu
