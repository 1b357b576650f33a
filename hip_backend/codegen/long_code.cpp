#include "hip_backend/codegen/long_code.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

namespace zluda::hip {

using namespace llvm;

std::string passes_too_slow_for(const Module& module) {
    constexpr size_t long_function = 2000, huge_block = 10000;
    const auto is_long = [](const Function& function) { return function.getInstructionCount() > long_function; };
    const auto has_huge_block = [](const Function& function) {
        return any_of(function, [](const BasicBlock& block) { return block.size() > huge_block; });
    };
    return std::string(any_of(module, is_long) ? ",slsr" : "") +
           (any_of(module, has_huge_block) ? ",codegenprepare" : "");
}

void divide_long_blocks(Module& module) {
    constexpr size_t long_block = 4000, part = 500;
    for (Function& function : module) {
        for (BasicBlock& block : function) {
            if (block.size() <= long_block) continue;
            size_t count = 0;
            for (Instruction& instruction : make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end())) {
                if (++count % part) continue;
                IRBuilder<> builder(&instruction);
                builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, builder.getInt32(0));
            }
        }
    }
}

}  // namespace zluda::hip
