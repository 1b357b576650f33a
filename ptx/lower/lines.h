// Debug locations for the IR. An instruction's is the source line that .loc gives, with the calls through which it was
// inlined; where there is no .loc, it is the line of the PTX.
#pragma once

#include <memory>

#include "ptx/kernel_source.h"
#include "ptx/syntax/function.h"

namespace llvm {
class DILocation;
class Function;
class Module;
}  // namespace llvm

namespace zluda::ptx {

class Lines {
public:
    Lines(llvm::Module& module, const KernelSource& source);
    /// Completes the module's debug information.
    ~Lines();

    void begin_function(llvm::Function& target, const Function& function, const KernelSource::Part& part);
    /// Of an instruction of that function; they are asked for in order.
    llvm::DILocation* location_of(size_t instruction);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace zluda::ptx
