// The AMDGPU pipeline.
#include "hip_backend/codegen/generate.h"

#include <llvm/IR/DebugInfo.h>

#include "hip_backend/codegen/long_code.h"
#include "hip_backend/codegen/meetings.h"
#include "hip_backend/codegen/scheduler.h"
#include "hip_backend/processors.h"

namespace zluda::hip {
namespace {

using namespace llvm;

/// ROCm takes version 6 only from 6.3 on.
constexpr unsigned code_object_version = 500;

Target target_of(const backend::TargetName& name) {
    const std::string& processor = name.processor;
    if (!is_known_processor(processor)) {
        fail(Status::not_supported, "'{}' is not an AMD processor that this build knows; it has {} to {}", processor,
             processors[0], processors[std::size(processors) - 1]);
    }
    const auto has = [&](const char* feature) { return name.features.find(feature) != std::string::npos; };
    return {processor,
            static_cast<unsigned>(std::stoi(processor.substr(3, processor.size() - 5))),
            has(always_schedule_feature),
            has(device_atomics_feature),
            {"amdgcn-amd-amdhsa", processor, ""}};
}

/// Returns the stack bytes of the pieces.
uint64_t translate(Job& job, ptx::Pieces* pieces) {
    const ptx::Toolchain& toolchain = job.target.toolchain;
    StripDebugInfo(job.module);
    toolchain.adopt(job.module);
    job.module.addModuleFlag(Module::Error, "amdhsa_code_object_version", code_object_version);
    make_entry(job);
    link_libraries(job);
    lower_aborts(job);
    choose_flushing(job);
    mark_functions(job);
    if (job.form.spills) spill_shared_memory(job);
    lower_named_barriers(job);
    inline_meetings(job);
    guard_stack(job);
    index_local_arrays(job);
    schedule_lanes(job);
    lower_to_lockstep(job);
    drop_unused_library(job);
    lower_queries(job);
    job.facts.uses_messages |= job.may_deadlock;
    if (job.target.device_atomics) mark_device_atomics(job);
    ptx::verify(job.module, "lowering for AMDGPU");
    const ptx::Pieces::Needs needs = pieces ? split_off_pieces(job, *pieces) : ptx::Pieces::Needs();
    toolchain.optimise(job.module, "default<O3>");
    reserve_for_pieces(job, needs);
    if (GlobalValue* other = job.module.getNamedValue(job.facts.name)) other->setName(job.facts.name + ".local");
    job.kernel->setName(job.facts.name);
    return needs.stack_bytes;
}

/// LLVM 22's structuriser hoists a free instruction that feeds a phi out of its branch, and where three or more paths
/// meet it then gives the phi wrong values (llvm-project pull request 183792). It leaves alone an instruction whose
/// operand is in the same block, so each candidate gets such a copy.
void pin_phi_inputs(Function& function) {
    for (BasicBlock& block : function) {
        for (PHINode& phi : block.phis()) {
            for (BasicBlock* from : phi.blocks()) {
                auto* value = dyn_cast<Instruction>(phi.getIncomingValueForBlock(from));
                if (!value || value->getParent() != from || isa<PHINode>(value) || value->mayReadOrWriteMemory())
                    continue;
                const auto is_local = [&](const Value* operand) {
                    return isa<Instruction>(operand) && cast<Instruction>(operand)->getParent() == from;
                };
                if (any_of(value->operand_values(), is_local)) continue;
                phi.setIncomingValueForBlock(from, new FreezeInst(value, "", from->getTerminator()->getIterator()));
            }
        }
    }
}

ptx::Toolchain::Emitted emit(const Target& target, Module& module, ptx::Toolchain::Form form) {
    // LLVM 22's machine sinking moves loads across fences and barriers.
    const std::string omitted = "machine-sink" + passes_too_slow_for(module);
    divide_long_blocks(module);
    return target.toolchain.emit(module, form, {omitted, "Structurize control flow", pin_phi_inputs});
}

/// What aligning each function's frame may take, which LLVM leaves out of the frames' sizes.
uint64_t frame_padding(const Module& module) {
    uint64_t padding = 0;
    for (const Function& function : module) {
        if (function.isDeclaration()) continue;
        Align alignment(64);
        for (const Instruction& instruction : function.getEntryBlock()) {
            if (const auto* variable = dyn_cast<AllocaInst>(&instruction))
                alignment = std::max(alignment, variable->getAlign());
        }
        padding += alignment.value();
    }
    return padding;
}

/// The vector registers that the object's kernel uses, from the MessagePack of its metadata.
uint32_t registers_of(std::string_view object) {
    constexpr std::string_view key = "\xab.vgpr_count";
    const size_t at = object.rfind(key);
    if (at == std::string_view::npos) return 0;
    const auto byte = [&](size_t index) -> uint32_t {
        return static_cast<uint8_t>(object.at(at + key.size() + index));
    };
    constexpr uint32_t one_byte = 0xcc, two_bytes = 0xcd;
    return byte(0) == one_byte ? byte(1) : byte(0) == two_bytes ? byte(1) << 8 | byte(2) : byte(0);
}

}  // namespace

backend::Code generate(const backend::CompileJob& whole) {
    const backend::CompileRequest& request = whole.request;
    const Target target = target_of(request.target);
    backend::Code code;
    std::vector<std::string> objects;
    ptx::Pieces pieces(whole.compile_pieces);
    for (const std::string& source : request.kernel_sources) {
        const ptx::LoweredKernel kernel = whole.lower(source);
        const bool is_huge = whole.compile_pieces && ptx::is_worth_pieces(*kernel.module);
        const backend::Variant variant_bits = is_huge ? Form{true, true}.variant() : ~backend::Variant{0};
        Job job{*kernel.module, target, Form::of(request.variant & variant_bits), kernel.facts};
        // Such a kernel can run in no other form.
        if (job.facts.static_shared_bytes > lds_shared_bytes) job.form.spills = job.form.in_parts = true;
        const uint64_t stack_in_pieces = translate(job, is_huge ? &pieces : nullptr);
        backend::CompiledKernel& compiled = code.kernels.emplace_back(
            backend::CompiledKernel{.facts = job.facts, .target_flags = job.flags, .variant_bits = variant_bits});
        for (const std::string& remark : job.remarks) code.remarks.push_back(job.facts.name + ": " + remark);
        if (request.output == backend::Output::llvm_ir) {
            code.bytes += ptx::ir_text(job.module);
        } else if (request.output == backend::Output::assembly) {
            code.bytes += emit(target, job.module, ptx::Toolchain::Form::assembly).bytes;
        } else {
            ptx::Toolchain::Emitted emitted = emit(target, job.module, ptx::Toolchain::Form::object);
            compiled.registers = registers_of(emitted.bytes);
            compiled.local_bytes = emitted.frame_bytes + stack_in_pieces;
            objects.push_back(std::move(emitted.bytes));
        }
    }
    pieces.append_objects(objects);
    if (request.output == backend::Output::code) code.bytes = ptx::link_shared_object(objects);
    return code;
}

ptx::CompiledPiece generate_piece(const backend::TargetName& name, Module& piece) {
    const Target target = target_of(name);
    target.toolchain.optimise(piece, "default<O3>");
    record_registers(piece);
    const uint64_t padding = frame_padding(piece);
    ptx::Toolchain::Emitted emitted = emit(target, piece, ptx::Toolchain::Form::object);
    const uint32_t registers = recorded_registers(emitted.bytes);
    return {std::move(emitted.bytes), emitted.frame_bytes + padding, registers};
}

}  // namespace zluda::hip
