// A plain OpenCL program that loads what `zluda compile --target spirv` wrote, knowing only what docs/intel.md says.
#include <catch2/catch.hpp>
#include <fstream>
#include <numeric>
#include <sstream>

#include "tests/intel/opencl.h"

namespace {

struct Arguments {
    uint64_t variables, messages, heap, heap_bytes, grid_workspace, grid_id;
    uint32_t dynamic_shared_bytes, multiprocessors, grid[3], block[3], first_block[3], spill_stride;
    uint64_t spill;
    uint32_t reciprocals[2];
    // The kernel's own.
    const uint32_t* in;
    uint32_t* out;
};
static_assert(offsetof(Arguments, in) == 112);

}  // namespace

TEST_CASE("an OpenCL program runs a kernel from the command's module") {
    std::ostringstream module;
    module << std::ifstream(SPIRV_MODULE, std::ios::binary).rdbuf();
    const OpenCl opencl;
    std::string log;
    cl_program program = opencl.build(module.str(), "-cl-std=CL3.0", log);
    INFO(log);
    REQUIRE(program);
    cl_kernel kernel = opencl.call->clCreateKernel(program, "reverse_blocks", nullptr);
    REQUIRE(kernel);

    constexpr uint32_t width = 10, height = 5, threads = width * height, blocks = 3;
    std::vector<uint32_t> in(threads * blocks), out(in.size());
    std::iota(in.begin(), in.end(), 1);
    const Arguments arguments{.dynamic_shared_bytes = threads * 4,
                              .multiprocessors = 1,
                              .grid = {blocks, 1, 1},
                              .block = {width, height, 1},
                              .reciprocals = {(1 << 20) / width + 1, (1 << 20) / height + 1},
                              .in = in.data(),
                              .out = out.data()};
    OpenCl::check(opencl.call->clSetKernelArg(kernel, 0, sizeof arguments, &arguments));
    OpenCl::check(opencl.call->clSetKernelArg(kernel, 1, arguments.dynamic_shared_bytes, nullptr));
    const size_t local = 64, global = local * blocks;
    cl_command_queue queue = opencl.create_queue();
    OpenCl::check(opencl.call->clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr));
    OpenCl::check(opencl.call->clFinish(queue));

    for (uint32_t index = 0; index < in.size(); ++index) {
        const uint32_t thread = index % threads;
        CHECK(out[index] == in[index - thread + threads - 1 - thread] + 1000 * (thread / width));
    }
}
