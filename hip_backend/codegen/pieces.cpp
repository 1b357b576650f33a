// What LLVM works out from a kernel's call graph has to be fixed or told where some of that graph is compiled apart.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Endian.h>

#include "hip_backend/codegen/job.h"
#include "support/bits.h"
#include "support/error.h"

namespace zluda::hip {

using namespace llvm;

constexpr const char* registers_section = ".zluda.registers";

ptx::Pieces::Needs split_off_pieces(Job& job, ptx::Pieces& pieces) {
    // A larger block leaves each thread fewer registers. Few sizes let more kernels share a piece.
    const std::string block_sizes = "1," + utostr(align_up(job.facts.max_threads, 512));
    for (Function& function : job.module) {
        if (function.isDeclaration()) continue;
        // Or else HIP would have to provide all of these to a kernel that calls an unknown function.
        for (const char* input : {"dispatch-ptr", "queue-ptr", "dispatch-id", "hostcall-ptr", "heap-ptr",
                                  "default-queue", "completion-action", "multigrid-sync-arg", "lds-kernel-id",
                                  "cluster-id-x", "cluster-id-y", "cluster-id-z"}) {
            function.addFnAttr(std::string("amdgpu-no-") + input);
        }
        function.addFnAttr("amdgpu-agpr-alloc", "0");
        if (&function != job.kernel) function.addFnAttr("amdgpu-flat-work-group-size", block_sizes);
    }
    ptx::choose_pieces(job.module);
    return pieces.take_from(job.module);
}

void reserve_for_pieces(Job& job, const ptx::Pieces::Needs& needs) {
    // Each piece gets a weak stand-in that needs as much as any of them, and that the linker replaces.
    constexpr unsigned last_scalar_register = 101;
    for (Function& function : job.module) {
        if (!ptx::is_piece(function)) continue;
        function.setLinkage(GlobalValue::WeakAnyLinkage);
        IRBuilder<> builder(BasicBlock::Create(job.module.getContext(), "", &function));
        Value* stack = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), needs.stack_bytes));
        auto* type = FunctionType::get(builder.getVoidTy(), {stack->getType()}, false);
        const std::string constraints =
            format("v,~{{v{}}},~{{s{}}},~{{vcc}}", std::max(needs.registers, 2U) - 1, last_scalar_register);
        builder.CreateCall(InlineAsm::get(type, "", constraints, true), stack);
        Type* result = function.getReturnType();
        builder.CreateRet(result->isVoidTy() ? nullptr : PoisonValue::get(result));
        function.removeFnAttr(Attribute::NoReturn);
        function.removeFnAttr("warn-stack-size");
    }
}

void record_registers(Module& piece) {
    piece.appendModuleInlineAsm(format(".pushsection {}\n.long amdgpu.max_num_vgpr\n.popsection", registers_section));
}

uint32_t recorded_registers(const std::string& object) {
    const auto file = cantFail(object::ObjectFile::createObjectFile({object, "piece"}));
    for (const object::SectionRef& section : file->sections()) {
        if (cantFail(section.getName()) != registers_section) continue;
        if (const uint32_t count = support::endian::read32le(cantFail(section.getContents()).data())) return count;
    }
    fail(Status::internal, "LLVM has not said how many registers a function uses");
}

}  // namespace zluda::hip
