// The CUDA runtime's main features, as ordinary programs use them.
#include <cooperative_groups.h>

#include "check.cuh"

using Ints = std::vector<int>;

__constant__ int weights[3];
__device__ int offset = 100;
__device__ int* offset_pointer = &offset;
__managed__ int visits = 5;

__global__ void weigh(int* out) {
    out[threadIdx.x] = weights[threadIdx.x] * 2 + *offset_pointer;
    atomicAdd(&visits, 1);
}

void variables() {
    const int values[] = {1, 2, 3};
    CUDA(cudaMemcpyToSymbol(weights, values, sizeof values));
    int* out = zeroed_on_device<int>(3);
    const int before = visits;
    weigh<<<1, 3>>>(out);
    EXPECT(fetch(out, 3) == Ints{102, 104, 106});
    EXPECT(visits == before + 3);
    CUDA(cudaMemcpyToSymbol(offset, values, sizeof(int)));
}

__global__ void transpose(const float* in, float* out, int side) {
    __shared__ float tile[16][17];
    tile[threadIdx.y][threadIdx.x] = in[(blockIdx.y * 16 + threadIdx.y) * side + blockIdx.x * 16 + threadIdx.x];
    __syncthreads();
    out[(blockIdx.x * 16 + threadIdx.y) * side + blockIdx.y * 16 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

void streams_and_events() {
    constexpr int side = 64, bytes = side * side * sizeof(float);
    float *host, *in, *out;
    cudaStream_t copying, computing;
    cudaEvent_t copied;
    CUDA(cudaMallocHost(&host, bytes));
    CUDA(cudaStreamCreateWithFlags(&copying, cudaStreamNonBlocking));
    CUDA(cudaStreamCreate(&computing));
    CUDA(cudaEventCreate(&copied));
    for (int i = 0; i < side * side; ++i) host[i] = i;
    CUDA(cudaMallocAsync(&in, bytes, copying));
    CUDA(cudaMemcpyAsync(in, host, bytes, cudaMemcpyHostToDevice, copying));
    CUDA(cudaEventRecord(copied, copying));
    CUDA(cudaMallocAsync(&out, bytes, computing));
    CUDA(cudaStreamWaitEvent(computing, copied));
    transpose<<<dim3(4, 4), dim3(16, 16), 0, computing>>>(in, out, side);
    CUDA(cudaMemcpyAsync(host, out, bytes, cudaMemcpyDefault, computing));
    CUDA(cudaFreeAsync(in, computing));
    CUDA(cudaFreeAsync(out, computing));
    CUDA(cudaStreamSynchronize(computing));
    for (int i = 0; i < side * side; ++i) EXPECT(host[i] == i % side * side + i / side);

    cudaPointerAttributes attributes;
    CUDA(cudaPointerGetAttributes(&attributes, host));
    EXPECT(attributes.type == cudaMemoryTypeHost);
    CUDA(cudaPointerGetAttributes(&attributes, &attributes));
    EXPECT(attributes.type == cudaMemoryTypeUnregistered);
    transpose<<<1, 2048>>>(in, out, side);
    EXPECT(cudaGetLastError() != cudaSuccess);
}

__global__ void halve(int* state, cudaGraphConditionalHandle again) {
    state[0] /= 2;
    ++state[1];
    cudaGraphSetConditional(again, state[0] > 1);
}

void graph_with_a_loop() {
    int* state = zeroed_on_device<int>(2);
    const int start = 1000;
    CUDA(cudaMemcpy(state, &start, sizeof start, cudaMemcpyHostToDevice));
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
    CUDA(cudaGraphCreate(&graph, 0));
    CUDA(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    CUDA(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
    CUDA(cudaStreamBeginCaptureToGraph(cudaStreamPerThread, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                       cudaStreamCaptureModeGlobal));
    halve<<<1, 1, 0, cudaStreamPerThread>>>(state, loop.conditional.handle);
    CUDA(cudaStreamEndCapture(cudaStreamPerThread, nullptr));
    cudaGraphExec_t executable;
    CUDA(cudaGraphInstantiate(&executable, graph));
    CUDA(cudaGraphLaunch(executable, nullptr));
    EXPECT(fetch(state, 2) == Ints{1, 9});
}

__global__ void rotate_across_blocks(int* cells) {
    const auto grid = cooperative_groups::this_grid();
    const int rank = grid.thread_rank();
    cells[rank] = rank;
    grid.sync();
    const int next = cells[(rank + blockDim.x) % grid.size()];
    grid.sync();
    cells[rank] = next;
}

void grid_wide_barrier() {
    int blocks = 0, threads = 0;
    CUDA(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, rotate_across_blocks, 0, 64));
    blocks = std::min(blocks, 3);
    int* cells = zeroed_on_device<int>(blocks * threads);
    void* arguments[] = {&cells};
    CUDA(cudaLaunchCooperativeKernel(rotate_across_blocks, blocks, threads, arguments));
    const Ints result = fetch(cells, blocks * threads);
    for (int i = 0; i < blocks * threads; ++i) EXPECT(result[i] == (i + threads) % (blocks * threads));
}

__global__ void sample(cudaTextureObject_t texture, float* out) { *out = tex2D<float>(texture, 1.0f, 1.0f); }

void filtered_texture() {
    const float texels[] = {1, 2, 4, 8};
    cudaResourceDesc resource{cudaResourceTypeArray};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CUDA(cudaMallocArray(&resource.res.array.array, &format, 2, 2));
    CUDA(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 8, 8, 2, cudaMemcpyHostToDevice));
    cudaTextureDesc sampling{};
    sampling.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    float* out = zeroed_on_device<float>(1);
    sample<<<1, 1>>>(texture, out);
    EXPECT(fetch(out, 1)[0] == 3.75f);
}

__global__ void allocate(int** lists) {
    lists[threadIdx.x] = new int[threadIdx.x + 1];
    for (int i = 0; i <= threadIdx.x; ++i) lists[threadIdx.x][i] = i;
}

__global__ void sum_and_free(int** lists, int* sum) {
    for (int i = 0; i <= threadIdx.x; ++i) atomicAdd(sum, lists[threadIdx.x][i]);
    delete[] lists[threadIdx.x];
}

void device_heap() {
    int** lists = zeroed_on_device<int*>(40);
    int* sum = zeroed_on_device<int>(1);
    allocate<<<1, 40>>>(lists);
    sum_and_free<<<1, 40>>>(lists, sum);
    EXPECT(fetch(sum, 1)[0] == 39 * 40 * 41 / 6);
}

int main() {
    cudaDeviceProp properties;
    CUDA(cudaGetDeviceProperties(&properties, 0));
    EXPECT(properties.major == 8 && properties.warpSize == 32);
    variables();
    streams_and_events();
    graph_with_a_loop();
    grid_wide_barrier();
    filtered_texture();
    device_heap();
    // A reset gives variables their first values again.
    CUDA(cudaDeviceReset());
    variables();
    std::puts("passed");
}
