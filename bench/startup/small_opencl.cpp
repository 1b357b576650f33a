// startup-opencl FILE: the twin of small_cuda.cu. Not every runtime has a cache, so the first run keeps the program's
// binary in FILE, and later ones start from that.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <fstream>
#include <iterator>
#include <vector>

namespace {

cl_program build(cl_context context, cl_device_id device, const char* path) {
    std::ifstream file(path, std::ios::binary);
    std::vector<unsigned char> binary(std::istreambuf_iterator<char>(file), {});
    size_t bytes = binary.size();
    const unsigned char* saved = binary.data();
    const char* source = "__kernel void scale(__global float* values) { values[get_global_id(0)] *= 3; }";
    cl_program program = file ? clCreateProgramWithBinary(context, 1, &device, &bytes, &saved, nullptr, nullptr)
                              : clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    if (file) return program;

    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr);
    binary.resize(bytes);
    unsigned char* room = binary.data();
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof room, static_cast<void*>(&room), nullptr);
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<char*>(room), static_cast<std::streamsize>(bytes));
    return program;
}

}  // namespace

int main(int argc, char** argv) {
    constexpr size_t count = 4096, group = 256, bytes = count * sizeof(float);
    std::vector<float> values(count, 2);
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    if (argc != 2 || clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return 2;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    cl_kernel kernel = clCreateKernel(build(context, device, argv[1]), "scale", nullptr);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values.data(), nullptr);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&buffer));
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr);
    return values == std::vector<float>(count, 6) ? 0 : 1;
}
