#include <mutex>

#include "support/error.h"
#include "tests/intel/simulator/executor.h"
#include "tests/intel/simulator/simulator.h"

namespace simulator {
namespace {

class InterpretedKernel final : public Kernel {
public:
    InterpretedKernel(const spirv::Module& module, const spirv::Kernel& kernel) : module_(module), kernel_(kernel) {}

    size_t required_sub_group_size() const override { return kernel_.sub_group_size; }

    void run(const std::vector<Argument>& arguments, const ze_group_count_t& groups, uint32_t group_size) override {
        // The interpreter's atomics are plain accesses.
        static std::mutex running;
        const std::lock_guard lock(running);
        const std::array counts{groups.groupCountX, groups.groupCountY, groups.groupCountZ};
        try {
            spirv::run({module_, kernel_, arguments, counts, group_size, is_allocated});
        } catch (const zluda::Error& error) {
            stop(error.what());
        }
    }

private:
    const spirv::Module& module_;
    const spirv::Kernel& kernel_;
};

class InterpretedProgram final : public Program {
public:
    explicit InterpretedProgram(std::string_view spirv) : module_(spirv) {}

    std::unique_ptr<Kernel> kernel(const char* name) const override {
        const spirv::Kernel* found = module_.kernel(name);
        return found ? std::make_unique<InterpretedKernel>(module_, *found) : nullptr;
    }

private:
    spirv::Module module_;
};

}  // namespace

std::unique_ptr<Program> build_for_interpreter(std::string_view spirv, std::string& log) {
    try {
        return std::make_unique<InterpretedProgram>(spirv);
    } catch (const zluda::Error& error) {
        log = error.what();
        return nullptr;
    }
}

}  // namespace simulator
