#include "hip_backend/runtime/kernel.h"

#include "support/bits.h"

namespace zluda::hip {

Kernel::Kernel(Gpu gpu, const backend::Code& code, backend::Variant variant)
    : compiled(code.kernels.at(0)), form(Form::of(variant)), gpu_(gpu), image_(code.bytes) {
    const std::string action = "loading kernel " + compiled.facts.name;
    const CurrentDevice api = gpu_.use();
    check(api->hipModuleLoadData(&module_, image_.data()), action);
    const Result result = api->hipModuleGetFunction(&function, module_, compiled.facts.name.c_str());
    if (result != Result::success) api->hipModuleUnload(module_);
    check(result, action);
}

Kernel::~Kernel() { gpu_.use()->hipModuleUnload(module_); }

uint32_t Kernel::barrier_state(uint32_t dynamic_shared_bytes) const {
    return form.spills ? 0 : align_up(compiled.facts.static_shared_bytes + dynamic_shared_bytes, alignof(BarrierState));
}

uint32_t Kernel::dynamic_lds_bytes(uint32_t dynamic_shared_bytes) const {
    if (!(compiled.target_flags & uses_barrier_state)) return form.spills ? 0 : dynamic_shared_bytes;
    const uint32_t declared = form.spills ? 0 : compiled.facts.static_shared_bytes;
    return barrier_state(dynamic_shared_bytes) + sizeof(BarrierState) - declared;
}

uint32_t Kernel::blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const {
    int blocks = 0;
    check(gpu_.use()->hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
              &blocks, function, static_cast<int>(block_threads), dynamic_lds_bytes(dynamic_shared_bytes)),
          "finding a kernel's occupancy");
    return form.spills ? std::min<uint32_t>(blocks, spilling_blocks_per_multiprocessor) : blocks;
}

void StackSize::raise_to(const Gpu& gpu, uint64_t bytes) {
    if (bytes <= bytes_) return;
    const std::lock_guard lock(mutex_);
    if (bytes <= bytes_) return;
    check(gpu.use()->hipDeviceSetLimit(::hip::limit_stack_size, bytes), format("setting a stack of {} bytes", bytes));
    bytes_ = bytes;
}

}  // namespace zluda::hip
