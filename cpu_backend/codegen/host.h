// The processor that code is generated for.
#pragma once

#include <string>

#include "backend/compile.h"
#include "ptx/passes/toolchain.h"

namespace zluda::cpu {

class Host {
public:
    explicit Host(const backend::TargetName& name);

    const ptx::Toolchain& toolchain() const { return toolchain_; }
    bool wants_scalar() const { return words_.scalar; }
    bool wants_debugging() const { return words_.debug; }
    bool wants_checks() const { return words_.check; }
    bool wants_values_checked() const { return words_.check_values; }
    bool wants_vector() const { return words_.always_vector; }
    bool is_amd() const { return words_.tune.starts_with("znver") || words_.processor.starts_with("znver"); }
    bool is_x86() const;
    bool has_avx512() const { return has("avx512bw") && has("avx512dq") && has("avx512vl"); }
    /// Of 32 bits.
    unsigned register_lanes() const { return has_avx512() ? 16 : has("avx") ? 8 : 4; }
    bool has(const std::string& x86_feature) const;

    /// Turns a neutral module into one for this processor, apart from its primitives.
    void adopt(llvm::Module& module) const;
    /// Sets the attributes that choose the processor on every function.
    void mark_functions(llvm::Module& module) const;

private:
    struct Words {
        std::string triple, processor, features, tune;
        bool scalar = false, always_vector = false, no_red_zone = false, debug = false, check = false,
             check_values = false;
    };
    static Words read(const backend::TargetName& name);

    Words words_;
    ptx::Toolchain toolchain_;
};

}  // namespace zluda::cpu
