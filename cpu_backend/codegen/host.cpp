#include "cpu_backend/codegen/host.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include "cpu_backend/abi.h"

namespace zluda::cpu {

using namespace llvm;

Host::Words Host::read(const backend::TargetName& name) {
    Words words{.triple = "x86_64-unknown-linux-gnu", .processor = name.processor};
    if (X86::parseArchX86(name.processor, true) == X86::CK_None) {
        if (name.processor != "aarch64" && !AArch64::parseCpu(name.processor)) {
            fail(Status::not_supported, "'{}' is not one of LLVM's 64-bit x86 or AArch64 processors; try x86-64-v3",
                 name.processor);
        }
        words.triple = "aarch64-unknown-linux-gnu";
        if (name.processor == "aarch64") words.processor = "generic";
    }
    for (StringRef word : split(name.features, ',')) {
        if (word == scalar_feature) {
            words.scalar = true;
        } else if (word == always_vector_feature) {
            words.always_vector = true;
        } else if (word == debug_feature) {
            words.debug = true;
        } else if (word == check_feature) {
            words.check = true;
        } else if (word == check_values_feature) {
            words.check_values = true;
        } else if (word == no_red_zone_feature) {
            words.no_red_zone = true;
        } else if (word.consume_front(tune_feature)) {
            words.tune = word;
        } else if (!word.empty()) {
            words.features += (words.features.empty() ? "" : ",") + word.str();
        }
    }
    return words;
}

Host::Host(const backend::TargetName& name)
    : words_(read(name)), toolchain_(words_.triple, words_.processor, words_.features) {}

bool Host::is_x86() const { return toolchain_.machine().getTargetTriple().isX86(); }

bool Host::has(const std::string& x86_feature) const {
    return is_x86() && toolchain_.machine().getMCSubtargetInfo()->checkFeatures("+" + x86_feature);
}

void Host::adopt(Module& module) const {
    toolchain_.adopt(module);
    // The address spaces stay: host back ends treat them alike, and they tell later passes what memory is whose.
    // Only the stack has to be in space 0.
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
            if (instruction.isLifetimeStartOrEnd()) {
                instruction.eraseFromParent();
            } else if (auto* variable = dyn_cast<AllocaInst>(&instruction); variable && variable->getAddressSpace()) {
                const auto place = variable->getIterator();
                auto* moved = new AllocaInst(variable->getAllocatedType(), 0, variable->getArraySize(),
                                             variable->getAlign(), "", place);
                moved->copyMetadata(*variable);
                variable->replaceAllUsesWith(new AddrSpaceCastInst(moved, variable->getType(), "", place));
                variable->eraseFromParent();
            } else if (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::stacksave) {
                Function* save = Intrinsic::getOrInsertDeclaration(&module, Intrinsic::stacksave,
                                                                   PointerType::get(module.getContext(), 0));
                Value* top = CallInst::Create(save, "", intrinsic->getIterator());
                intrinsic->replaceAllUsesWith(CastInst::CreatePointerBitCastOrAddrSpaceCast(
                    top, intrinsic->getType(), "", intrinsic->getIterator()));
                intrinsic->eraseFromParent();
            }
        }
    }
    mark_functions(module);
}

void Host::mark_functions(Module& module) const {
    for (Function& function : module) {
        if (function.isDeclaration()) continue;
        function.addFnAttr("target-cpu", words_.processor);
        function.addFnAttr("target-features", words_.features);
        if (!words_.tune.empty()) function.addFnAttr("tune-cpu", words_.tune);
        if (words_.no_red_zone) function.addFnAttr(Attribute::NoRedZone);
        function.addFnAttr("prefer-vector-width", "512");
        function.addFnAttr("min-legal-vector-width", "512");
        function.addFnAttr("warn-stack-size", "0");

        function.setUWTableKind(UWTableKind::Default);
        function.setDoesNotThrow();
    }
}

}  // namespace zluda::cpu
