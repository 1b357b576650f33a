#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <fstream>
#include <sstream>

#include "bench/cpu/runner.h"
#include "support/error.h"

namespace zluda::bench {
namespace {

void check(cl_int result) {
    if (result != CL_SUCCESS) fail(Status::launch_failed, "OpenCL error {}", result);
}

/// Calls a function whose last parameter receives its status.
template <typename Function, typename... Arguments>
auto create(Function function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    const auto object = function(arguments..., &status);
    check(status);
    return object;
}

std::string source_text(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(format("{}/{}", BENCH_FOLDER, name)).rdbuf();
    return text.str();
}

class OpenClRunner final : public Runner {
public:
    OpenClRunner() {
        cl_platform_id platform = nullptr;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device_, nullptr));
        context_ = create(clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
        queue_ = create(clCreateCommandQueueWithProperties, context_, device_, nullptr);
    }

    std::string version() override {
        char text[256] = {};
        check(clGetDeviceInfo(device_, CL_DRIVER_VERSION, sizeof text - 1, text, nullptr));
        return text;
    }

    bool can_run(const Workload&) override { return true; }

    void prepare(const Workload& workload) override {
        for (cl_mem buffer : buffers_) check(clReleaseMemObject(buffer));
        workload_ = &workload;
        buffers_ = {upload(Bytes(workload.output_bytes))};
        for (const auto& input : workload.inputs) buffers_.push_back(upload(input()));
        cl_program program = build(workload);
        kernels_.clear();
        for (const Launch& launch : workload.launches) {
            const std::string& name = launch.kernel.empty() ? workload.name : launch.kernel;
            cl_kernel kernel = kernels_.emplace_back(create(clCreateKernel, program, name.c_str()));
            cl_uint index = 0;
            for (const cl_mem& buffer : buffers_) check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &buffer));
            for (const int& number : launch.numbers) check(clSetKernelArg(kernel, index++, sizeof number, &number));
        }
    }

    void launch() override {
        for (size_t index = 0; index < kernels_.size(); ++index) {
            const Launch& launch = workload_->launches[index];
            const size_t local[] = {launch.block[0], launch.block[1]};
            const size_t global[] = {local[0] * launch.grid[0], local[1] * launch.grid[1]};
            check(clEnqueueNDRangeKernel(queue_, kernels_[index], global[1] > 1 ? 2 : 1, nullptr, global, local, 0,
                                         nullptr, nullptr));
        }
    }
    void wait() override { check(clFinish(queue_)); }
    void write_output(const Bytes& output) override {
        check(clEnqueueWriteBuffer(queue_, buffers_[0], CL_TRUE, 0, output.size(), output.data(), 0, nullptr, nullptr));
    }
    void read_output(Bytes& output) override {
        check(clEnqueueReadBuffer(queue_, buffers_[0], CL_TRUE, 0, output.size(), output.data(), 0, nullptr, nullptr));
    }
    void allocate_and_free(size_t bytes) override {
        check(clReleaseMemObject(create(clCreateBuffer, context_, CL_MEM_READ_WRITE, bytes, nullptr)));
    }

private:
    cl_program build(const Workload& workload) {
        const std::string& name = workload.name;
        const bool is_own = workload.origin == Workload::Origin::own;
        std::string source = source_text(is_own ? "kernels/" + name + ".cu" : "real/" + name + ".cl");
        const std::string include = "#include \"dialect.h\"";
        if (is_own) source.replace(source.find(include), include.size(), source_text("kernels/dialect.h"));
        const char* text = source.c_str();
        cl_program program = create(clCreateProgramWithSource, context_, 1, &text, nullptr);
        if (clBuildProgram(program, 1, &device_, is_own ? "" : "-cl-std=CL3.0", nullptr, nullptr) != CL_SUCCESS) {
            std::string log(1 << 16, '\0');
            clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
            fail(Status::compiler_failed, "{}: {}", name, log.c_str());
        }
        return program;
    }

    cl_mem upload(const Bytes& bytes) {
        return create(clCreateBuffer, context_, CL_MEM_COPY_HOST_PTR, bytes.size(), const_cast<uint8_t*>(bytes.data()));
    }

    cl_device_id device_ = nullptr;
    cl_context context_ = nullptr;
    cl_command_queue queue_ = nullptr;
    std::vector<cl_kernel> kernels_;
    const Workload* workload_ = nullptr;
    std::vector<cl_mem> buffers_;
};

}  // namespace

std::unique_ptr<Runner> make_opencl_runner() { return std::make_unique<OpenClRunner>(); }

}  // namespace zluda::bench
