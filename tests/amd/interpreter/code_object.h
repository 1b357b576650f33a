// A code object, loaded as HIP loads it.
#pragma once

#include <memory>

#include "tests/amd/interpreter/instruction.h"
#include "tests/amd/interpreter/memory.h"

namespace amdgpu {

struct KernelDescriptor {
    uint32_t lds_bytes, scratch_bytes, argument_bytes, reserved_1;
    int64_t entry_offset;
    uint32_t reserved_2[5];
    uint32_t resources_3, resources_1, resources_2;
    uint16_t properties, preloaded_arguments;
    uint32_t reserved_3;
};
static_assert(sizeof(KernelDescriptor) == 64);

struct Argument {
    std::string kind;  ///< such as "by_value" or "hidden_block_count_x"
    uint32_t offset, bytes;
};

class CodeObject;

struct Kernel {
    CodeObject* object;
    std::string name;
    KernelDescriptor descriptor;
    uint64_t entry;
    std::vector<Argument> arguments;
    uint32_t argument_bytes, max_threads, vector_registers;
    bool has_dynamic_stack;
};

/// An image that is damaged, or for another processor.
struct Rejection : std::runtime_error {
    Rejection(bool foreign, const std::string& message) : std::runtime_error(message), is_foreign(foreign) {}
    bool is_foreign;
};

class CodeObject {
public:
    CodeObject(const void* image, const Processor& processor, Memory& memory);
    CodeObject(const CodeObject&) = delete;
    ~CodeObject();

    std::span<const Kernel> kernels() const { return kernels_; }
    /// Call it with the memory locked.
    const Decoded& instruction_at(uint64_t address);

private:
    Memory& memory_;
    Decoder decoder_;
    Region region_;
    std::vector<Kernel> kernels_;
    std::vector<std::unique_ptr<Decoded>> decoded_;  ///< by word
};

}  // namespace amdgpu
