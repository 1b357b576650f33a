// One kernel on its way from neutral IR to AMDGPU IR, and the steps of that way.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "hip_backend/abi.h"
#include "ptx/device_abi.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/pieces.h"
#include "ptx/passes/toolchain.h"

namespace zluda::hip {

struct Target {
    std::string processor;
    unsigned generation;  ///< 9 for gfx942, 11 for gfx1100
    bool always_schedule, device_atomics;
    ptx::Toolchain toolchain;

    /// In the form that RDNA 3 and 4 have.
    bool has_wmma() const { return generation == 11 || processor.starts_with("gfx120"); }
    /// Earlier forms of it flush subnormal numbers.
    bool has_mfma() const { return processor.starts_with("gfx94") || processor == "gfx950"; }
    unsigned wave_size() const { return generation == 9 ? 64 : 32; }
};

struct Job {
    llvm::Module& module;
    const Target& target;
    Form form;
    ptx::KernelFacts facts;
    llvm::Function* kernel = nullptr;  ///< from `make_entry` on
    uint32_t flags = 0;                ///< for CompiledKernel::target_flags
    bool flushes = false;              ///< whether f32 arithmetic runs in the mode that flushes subnormal numbers
    bool may_deadlock = false;         ///< it may report that, which alone does not make its waits look for faults
    std::vector<std::string> remarks;

    /// The instructions of the whole module that match.
    std::vector<llvm::Instruction*> find(llvm::function_ref<bool(const llvm::Instruction&)> matches) const;
    std::vector<llvm::CallInst*> calls_of(ptx::Primitive primitive) const;
    std::vector<llvm::CallInst*> calls_of(llvm::StringRef function) const;
};

// library.cpp

/// Links the AMDGPU library and the portable one. The first one's functions stay until `drop_unused_library`.
void link_libraries(Job& job);
void drop_unused_library(Job& job);
llvm::Function* library_function(const Job& job, llvm::StringRef name);
/// The primitives that are left after scheduling, other than queries.
void lower_to_lockstep(Job& job);

// named_barriers.cpp

/// Barriers with a thread count become calls of the library, which waits in a loop.
void lower_named_barriers(Job& job);

// entry.cpp

/// Makes the function that HIP launches, and turns `exit` into returns: a lane cannot end alone.
void make_entry(Job& job);
/// Gives each function the processor, the block's size and the floating-point mode.
void mark_functions(Job& job);
void guard_stack(Job& job);
/// Also makes the paths that end in an abort look like returns, so that they stay where they are in the order of lanes.
void lower_aborts(Job& job);

// flushing.cpp

void choose_flushing(Job& job);

// local_arrays.cpp

void index_local_arrays(Job& job);

// pieces.cpp

ptx::Pieces::Needs split_off_pieces(Job& job, ptx::Pieces& pieces);
/// Makes LLVM count the pieces' registers and stack as the kernel's.
void reserve_for_pieces(Job& job, const ptx::Pieces::Needs& needs);
/// Makes the object say how many vector registers its functions use at most.
void record_registers(llvm::Module& piece);
uint32_t recorded_registers(const std::string& object);

// queries.cpp

/// Ids, sizes, arguments, the base of shared memory, and the library's constants.
void lower_queries(Job& job);

// memory.cpp

void spill_shared_memory(Job& job);
/// Where the block's stand-in for shared memory starts.
llvm::Value* spill_base(llvm::IRBuilder<>& builder);
void mark_device_atomics(Job& job);

inline llvm::Value* call_primitive(llvm::IRBuilder<>& builder, ptx::Primitive primitive,
                                   llvm::ArrayRef<llvm::Value*> arguments = {}) {
    return builder.CreateCall(ptx::declare_primitive(*builder.GetInsertBlock()->getModule(), primitive), arguments);
}

/// A member of `Arguments`.
llvm::Value* load_argument(llvm::IRBuilder<>& builder, llvm::Type* type, size_t offset);

}  // namespace zluda::hip
