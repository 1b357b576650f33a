// What the driver asks of the compiler process, and what it gets back.
//
// The protocol runs over the worker's standard input and output. Each message is its size (8 bytes, little-endian)
// and then its wire encoding: a CompileRequest one way, a CompileResponse the other. The worker ends with its input.
// A response that lists pieces (ptx/passes/pieces.h) is not the last for its request: the worker waits for the list of
// their Code::bytes, each from a request with that `piece`, and then responds again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptx/device_abi.h"
#include "support/wire.h"

namespace zluda::backend {

/// What code is made for. It is part of the cache key.
struct TargetName {
    std::string family;     ///< "cpu", "amdgpu" or "spirv"
    std::string processor;  ///< such as "gfx1100"
    std::string features;   ///< in the family's own spelling

    static auto fields(auto& self) { return std::tie(self.family, self.processor, self.features); }
};

/// One of several forms of a kernel, with a meaning that only its back end knows. 0 suits every ordinary launch.
using Variant = uint64_t;

enum class Output : uint8_t { code, llvm_ir, assembly };

struct CompileRequest {
    TargetName target;
    Variant variant = 0;
    Output output = Output::code;
    /// From ptx::Program::source_of. The driver asks for one kernel at a time, `zluda compile` for all of a file's.
    std::vector<std::string> kernel_sources;
    bool allows_pieces = false;
    std::string piece;  ///< in place of kernels

    static auto fields(auto& self) {
        return std::tie(self.target, self.variant, self.output, self.kernel_sources, self.allows_pieces, self.piece);
    }
};

struct CompiledKernel {
    ptx::KernelFacts facts;
    uint32_t registers = 0;              ///< per thread, where the target has such a count
    uint32_t local_bytes = 0;            ///< per thread
    uint32_t target_flags = 0;           ///< from the code generator to its own runtime
    Variant variant_bits = ~Variant{0};  ///< the code also suits the variants that agree with its own on these

    static auto fields(auto& self) {
        return std::tie(self.facts, self.registers, self.local_bytes, self.target_flags, self.variant_bits);
    }
};

struct Code {
    std::string bytes;  ///< an object for Device::load, or the text that was asked for
    std::vector<CompiledKernel> kernels;
    std::vector<std::string> remarks;  ///< why the code may be slow, a line each
    std::string native;                ///< see Kernel::native_code; the driver fills it in, so it is not sent

    static auto fields(auto& self) { return std::tie(self.bytes, self.kernels, self.remarks); }
};

struct CompileResponse {
    std::optional<Status> failure;
    std::string message;  ///< of the failure
    Code code;
    std::vector<std::string> pieces;

    static auto fields(auto& self) { return std::tie(self.failure, self.message, self.code, self.pieces); }
};

}  // namespace zluda::backend
