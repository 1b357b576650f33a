extern "C" __global__ void reverse_blocks(const unsigned* in, unsigned* out) {
    extern __shared__ unsigned words[];
    const unsigned threads = blockDim.x * blockDim.y, thread = threadIdx.y * blockDim.x + threadIdx.x;
    words[thread] = in[blockIdx.x * threads + thread];
    __syncthreads();
    out[blockIdx.x * threads + thread] = words[threads - 1 - thread] + 1000 * threadIdx.y;
}

extern "C" __global__ void scale(double* values) { values[threadIdx.x] = sqrt(values[threadIdx.x]) / 3; }
