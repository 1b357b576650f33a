// LLVM's optimiser, code generators and linker, behind a small header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class Function;
class Module;
class TargetMachine;
}  // namespace llvm

namespace zluda::ptx {

class Toolchain {
public:
    /// Throws Status::not_supported for a processor that LLVM does not know.
    Toolchain(const std::string& triple, const std::string& processor, const std::string& features);
    ~Toolchain();
    llvm::TargetMachine& machine() const { return *machine_; }

    /// Gives the module this target's triple and data layout.
    void adopt(llvm::Module& module) const;
    /// `pipeline` is written as for `opt -passes=`.
    void optimise(llvm::Module& module, std::string_view pipeline) const;

    enum class Form : uint8_t { object, assembly };
    struct Emitted {
        std::string bytes;
        uint64_t frame_bytes = 0;  ///< the sum over the functions that have the attribute "warn-stack-size"="0"
    };
    /// Changes to the code generator's passes.
    struct Changes {
        std::string_view omitted;  ///< passes to leave out, by their names for `llc -stop-after`, with commas
        /// `added` runs just before the pass with this title.
        std::string_view before;
        void (*added)(llvm::Function& function);
    };
    /// Consumes the module's contents. Throws Status::compiler_failed with the back end's complaint.
    Emitted emit(llvm::Module& module, Form form = Form::object, const Changes& changes = {}) const;

private:
    std::unique_ptr<llvm::TargetMachine> machine_;
};

/// Throws Status::compiler_failed, naming the `stage` that left the module broken.
void verify(const llvm::Module& module, std::string_view stage);
std::string ir_text(const llvm::Module& module);

/// Links ELF objects with lld. `options` are added to `-shared`.
std::string link_shared_object(const std::vector<std::string>& objects, const std::vector<std::string>& options = {});

}  // namespace zluda::ptx
