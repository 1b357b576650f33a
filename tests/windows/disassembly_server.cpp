#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <cstdio>
#include <map>
#include <string>

#include "tests/windows/disassembly.h"

int main() {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    std::map<std::string, LLVMDisasmContextRef> disassemblers;
    for (DisassemblyRequest request{}; std::fread(&request, sizeof request, 1, stdin) == 1;) {
        LLVMDisasmContextRef& known = disassemblers[request.processor];
        if (!known) known = LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", request.processor, nullptr, 0, nullptr, nullptr);
        DisassemblyAnswer answer{};
        answer.instruction_bytes =
            LLVMDisasmInstruction(known, request.code, request.code_bytes, 0, answer.text, sizeof answer.text);
        if (std::fwrite(&answer, sizeof answer, 1, stdout) != 1 || std::fflush(stdout) != 0) return 1;
    }
}
