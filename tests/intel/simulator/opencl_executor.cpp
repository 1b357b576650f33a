#include <mutex>

#include "tests/intel/opencl.h"
#include "tests/intel/simulator/executor.h"
#include "tests/intel/simulator/simulator.h"

namespace simulator {
namespace {

const OpenCl& opencl() {
    try {
        static const OpenCl* const runtime = new OpenCl;
        return *runtime;
    } catch (const zluda::Error& error) {
        stop(error.what());
    }
}

class OpenClKernel final : public Kernel {
public:
    explicit OpenClKernel(cl_kernel kernel) : kernel_(kernel) {}
    ~OpenClKernel() override { opencl().call->clReleaseKernel(kernel_); }

    size_t required_sub_group_size() const override {
        size_t required = 0;
        constexpr cl_kernel_sub_group_info compile_sub_group_size = 0x410a;
        opencl().call->clGetKernelSubGroupInfo(kernel_, opencl().device, compile_sub_group_size, 0, nullptr,
                                               sizeof required, &required, nullptr);
        return required;
    }

    void run(const std::vector<Argument>& arguments, const ze_group_count_t& groups, uint32_t group_size) override {
        const cl_icd_dispatch& call = *opencl().call;
        cl_command_queue queue = opencl().create_queue();
        {
            const std::lock_guard lock(enqueuing_);
            for (cl_uint index = 0; const Argument& argument : arguments) {
                const void* value = argument.value.empty() ? nullptr : argument.value.data();
                insist(call.clSetKernelArg(kernel_, index++, argument.bytes, value) == CL_SUCCESS,
                       "an argument of the wrong size");
            }
            const size_t local[] = {group_size, 1, 1},
                         global[] = {local[0] * groups.groupCountX, groups.groupCountY, groups.groupCountZ};
            const cl_int status =
                call.clEnqueueNDRangeKernel(queue, kernel_, 3, nullptr, global, local, 0, nullptr, nullptr);
            if (status != CL_SUCCESS) stop(zluda::format("OpenCL refuses a launch with error {}", status));
        }
        insist(call.clFinish(queue) == CL_SUCCESS, "a kernel failed");
        call.clReleaseCommandQueue(queue);
    }

private:
    cl_kernel kernel_;
    std::mutex enqueuing_;
};

class OpenClProgram final : public Program {
public:
    explicit OpenClProgram(cl_program program) : program_(program) {}
    ~OpenClProgram() override { opencl().call->clReleaseProgram(program_); }

    std::unique_ptr<Kernel> kernel(const char* name) const override {
        cl_kernel found = opencl().call->clCreateKernel(program_, name, nullptr);
        return found ? std::make_unique<OpenClKernel>(found) : nullptr;
    }

    std::string compiled() const override {
        const auto ask = opencl().call->clGetProgramInfo;
        size_t size = 0;
        OpenCl::check(ask(program_, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr));
        std::string bytes(size, '\0');
        char* place = bytes.data();
        OpenCl::check(ask(program_, CL_PROGRAM_BINARIES, sizeof place, static_cast<void*>(&place), nullptr));
        return bytes;
    }

private:
    cl_program program_;
};

}  // namespace

std::unique_ptr<Program> build_with_opencl(std::string_view spirv, std::string_view compiled, std::string& log) {
    constexpr const char* options = "-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt";
    cl_program program = compiled.empty() ? opencl().build(spirv, options, log) : opencl().load(compiled, options, log);
    return program ? std::make_unique<OpenClProgram>(program) : nullptr;
}

}  // namespace simulator
