// The translation of one kernel, with the functions that it reaches.
#pragma once

#include <unordered_map>
#include <vector>

#include "ptx/device_abi.h"
#include "ptx/kernel_source.h"
#include "ptx/lower/builder.h"
#include "ptx/lower/lines.h"
#include "ptx/lower/separate.h"
#include "ptx/syntax/parser.h"

namespace zluda::ptx {

/// How a function takes and gives values. One of up to two words travels as an integer, and a larger one as a pointer
/// to the caller's copy. Pointers to the results come before the parameters, unless there is just one small result.
struct Convention {
    explicit Convention(const Signature& signature);

    static ir::Type type_for(uint32_t words);

    ir::Type result = ir::none;
    std::vector<ir::Type> arguments;
};

class KernelTranslation {
public:
    struct Callee {
        const Symbol* symbol;
        llvm::Function* function;
        bool is_indirect_target;
    };

    /// With `separated`, variables are kept apart, and it gets the list of the shared ones.
    KernelTranslation(llvm::Module& module, const KernelSource& source, bool with_lines,
                      std::vector<SharedVariable>* separated);

    /// Adds the functions to the module, with registers in memory and addresses as integers.
    KernelFacts run();

    ir::Builder& builder() { return builder_; }
    /// Null unless they were asked for.
    Lines* lines() { return lines_.get(); }
    KernelFacts& facts() { return facts_; }
    const std::vector<Callee>& callees() const { return callees_; }
    /// The place of a variable in the kernel's table of addresses.
    uint32_t slot_of(const Symbol& variable);
    std::vector<const Symbol*> constant_variables() const;
    uint32_t shared_offset_of(const Symbol& variable) const;
    uint32_t shared_offset_of(const Declaration& variable) const;

private:
    void parse(const KernelSource::Part& part);
    void refuse_what_is_called_directly() const;
    /// Returns where the dynamic part starts.
    uint64_t place_shared_variables(uint32_t gap_bytes);
    void lay_out_shared_memory();

    const KernelSource& source_;
    std::vector<SharedVariable>* const separated_;
    ir::Builder builder_;
    std::unique_ptr<Lines> lines_;
    KernelFacts facts_;
    Parser parser_;
    std::vector<Function> functions_;               ///< the kernel, then one for each callee
    std::vector<const KernelSource::Part*> parts_;  ///< likewise
    std::vector<Callee> callees_;
    std::unordered_map<const Symbol*, uint32_t> slots_;
    std::unordered_map<const void*, uint32_t> shared_offsets_;
    uint32_t dynamic_shared_offset_ = 0;
};

}  // namespace zluda::ptx
