// See tests/windows/disassembly.h: the server has done all this.
#pragma once

inline void LLVMInitializeAMDGPUTargetInfo() {}
inline void LLVMInitializeAMDGPUTargetMC() {}
inline void LLVMInitializeAMDGPUDisassembler() {}
