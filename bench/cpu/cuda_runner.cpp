#include <cuda.h>

#include "bench/cpu/runner.h"
#include "bench/real/cub.h"
#include "support/error.h"

namespace zluda::bench {
namespace {

void check(CUresult result) {
    if (result != CUDA_SUCCESS) fail(Status::launch_failed, "CUDA error {}", static_cast<int>(result));
}

class CudaRunner final : public Runner {
public:
    CudaRunner() {
        CUcontext context = nullptr;
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(&context, 0));
        check(cuCtxSetCurrent(context));
    }

    std::string version() override {
        char name[256] = {};
        check(cuDeviceGetName(name, sizeof name, 0));
        return name;
    }

    bool can_run(const Workload& workload) override { return workload.origin != Workload::Origin::framework; }

    void prepare(const Workload& workload) override {
        for (const CUdeviceptr buffer : buffers_) check(cuMemFree(buffer));
        workload_ = &workload;
        buffers_ = {upload(Bytes(workload.output_bytes))};
        for (const auto& input : workload.inputs) buffers_.push_back(upload(input()));
        if (workload.origin == Workload::Origin::cub) return;
        CUmodule module = nullptr;
        check(cuModuleLoad(&module, format("{}/{}.ptx", PTX_FOLDER, workload.name).c_str()));
        check(cuModuleGetFunction(&kernel_, module, workload.name.c_str()));
        parameters_.clear();
        for (CUdeviceptr& buffer : buffers_) parameters_.push_back(&buffer);
        for (const int& number : workload.launches[0].numbers) parameters_.push_back(const_cast<int*>(&number));
    }

    void launch() override {
        if (workload_->origin == Workload::Origin::cub) return call_cub();
        const auto &grid = workload_->launches[0].grid, &block = workload_->launches[0].block;
        check(cuLaunchKernel(kernel_, grid[0], grid[1], 1, block[0], block[1], 1, 0, nullptr, parameters_.data(),
                             nullptr));
    }
    void wait() override { check(cuStreamSynchronize(nullptr)); }
    void write_output(const Bytes& output) override { check(cuMemcpyHtoD(buffers_[0], output.data(), output.size())); }
    void read_output(Bytes& output) override { check(cuMemcpyDtoH(output.data(), buffers_[0], output.size())); }
    void allocate_and_free(size_t bytes) override {
        CUdeviceptr buffer = 0;
        check(cuMemAlloc(&buffer, bytes));
        check(cuMemFree(buffer));
    }

private:
    void call_cub() {
        const auto words = [&](size_t buffer) { return reinterpret_cast<unsigned*>(buffers_[buffer]); };
        size_t scratch_bytes = 0;
        check(cuMemGetAddressRange(nullptr, &scratch_bytes, buffers_[2]));
        const auto routine = workload_->name == "cub_sort" ? cub_sort : cub_scan;
        if (!routine(words(0), words(1), static_cast<int>(workload_->output_bytes / 4), words(2), scratch_bytes))
            fail(Status::launch_failed, "{} failed", workload_->name);
    }

    static CUdeviceptr upload(const Bytes& bytes) {
        CUdeviceptr buffer = 0;
        check(cuMemAlloc(&buffer, bytes.size()));
        check(cuMemcpyHtoD(buffer, bytes.data(), bytes.size()));
        return buffer;
    }

    const Workload* workload_ = nullptr;
    CUfunction kernel_ = nullptr;
    std::vector<CUdeviceptr> buffers_;
    std::vector<void*> parameters_;
};

}  // namespace

std::unique_ptr<Runner> make_cuda_runner() { return std::make_unique<CudaRunner>(); }

}  // namespace zluda::bench
