#include "ptx/syntax/symbol.h"

#include "support/hash.h"

namespace zluda::ptx {

uint64_t function_id(std::string_view link_name) {
    // No wider than an address, for programs that keep tags in a pointer's top bits.
    constexpr uint64_t top_bit = uint64_t{1} << 46;
    return top_bit | (digest_of(link_name).low & (top_bit - 8));
}

std::string_view system_function(const Symbol& symbol) {
    struct SystemFunction {
        std::string_view name, implementation;
        Signature signature;
    };
    // Never destroyed: a program may load modules while it exits.
    static const auto& functions = *new std::vector<SystemFunction>{
        {"vprintf", "zluda_printf", {{1}, {2, 2}}},
        {"__assertfail", "zluda_fail_assertion", {{}, {2, 2, 1, 2, 2}}},
        {"malloc", "zluda_malloc", {{2}, {2}}},
        {"__nv_aligned_device_malloc", "zluda_aligned_malloc", {{2}, {2, 2}}},
        {"__cuda_syscall_aligned_malloc", "zluda_aligned_malloc", {{2}, {2, 2}}},
        {"cudaGraphSetConditional", "zluda_set_conditional", {{}, {2, 1}}},
        {"free", "zluda_free", {{}, {2}}},
    };
    if (symbol.defined || symbol.kind != Symbol::Kind::function) return {};
    for (const SystemFunction& function : functions) {
        if (function.name == symbol.name && function.signature == symbol.signature) return function.implementation;
    }
    return {};
}

}  // namespace zluda::ptx
