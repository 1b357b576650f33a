// The calls of LLVM's that the AMD interpreter makes, passed on to the server of tests/windows/disassembly.h.
#pragma once

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "tests/windows/disassembly.h"
#include "tests/windows/linux_process.h"

inline void* LLVMCreateDisasmCPU(const char*, const char* processor, void*, int, void*, void*) {
    auto* request = new DisassemblyRequest{};
    std::snprintf(request->processor, sizeof request->processor, "%s", processor);
    return request;
}

inline void LLVMDisasmDispose(void* disassembler) { delete static_cast<DisassemblyRequest*>(disassembler); }

inline size_t LLVMDisasmInstruction(void* disassembler, uint8_t* code, uint64_t bytes, uint64_t, char* text,
                                    size_t room) {
    static const LinuxProcess server(_wgetenv(L"ZLUDA_TEST_DISASSEMBLER"));
    static std::mutex mutex;
    DisassemblyRequest request = *static_cast<DisassemblyRequest*>(disassembler);
    request.code_bytes = std::min<uint64_t>(bytes, sizeof request.code);
    std::copy_n(code, request.code_bytes, request.code);
    DisassemblyAnswer answer{};
    const std::lock_guard lock(mutex);
    // A pipe passes pieces this small whole.
    if (!server.write_some(&request, sizeof request) || !server.read_some(&answer, sizeof answer)) return 0;
    std::snprintf(text, room, "%s", answer.text);
    return answer.instruction_bytes;
}
