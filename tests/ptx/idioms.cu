// What nvcc makes of ordinary CUDA C++. It is built optimised, with -G and for a new target, and checked against the
// host.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cmath>
#include <cuda/atomic>
#include <cuda/barrier>

#include "../programs/check.cuh"

namespace cg = cooperative_groups;

constexpr int threads = 128;

template <typename Function, typename Result>
__global__ void apply(Function function, Result* out) {
    out[threadIdx.x] = function(threadIdx.x);
}

template <typename Result, typename Function>
std::vector<Result> on_device(Function function) {
    Result* out = zeroed_on_device<Result>(threads);
    apply<<<1, threads>>>(function, out);
    return fetch(out, threads);
}

/// For a function that runs on both sides.
template <typename Function>
void expect_same(Function function, double tolerance = 0) {
    using Result = decltype(function(0));
    const std::vector<Result> got = on_device<Result>(function);
    for (int i = 0; i < threads; ++i) {
        const Result wanted = function(i);
        const double error = std::fabs(double(got[i]) - double(wanted)) / (1 + std::fabs(double(wanted)));
        const bool agrees = got[i] == wanted || error < tolerance;
        if (!agrees)
            std::printf("%s: thread %d gave %.17g, not %.17g\n", __PRETTY_FUNCTION__, i, double(got[i]),
                        double(wanted));
        EXPECT(agrees);
    }
}

template <typename Real>
struct Mathematics {
    __host__ __device__ Real operator()(int i) const {
        const Real x = Real(0.375) * (i / 16) + Real(0.125);
        switch (i % 16) {
        case 0: return std::exp(-x);
        case 1: return std::log(x);
        case 2: return std::sin(x * 1000000);
        case 3: return std::tan(x);
        case 4: return std::pow(x, Real(2.5));
        case 5: return std::erf(x);
        case 6: return std::tgamma(x);
        case 7: return std::atan2(x, Real(-2));
        case 8: return std::cbrt(x);
        case 9: return std::fmod(x * 100, Real(7));
        case 10: return std::round(x * 10);
        case 11: return std::tanh(x);
        case 12: return std::log1p(x);
        case 13: return std::hypot(x, Real(3));
        case 14: return std::asinh(x);
        default: return std::expm1(x);
        }
    }
};

struct NarrowFloats {
    __host__ __device__ float operator()(int i) const {
        const float x = (i - 60) * 1.375f;
        const __half2 pair = __floats2half2_rn(x, 3) * __float2half2_rn(0.3f);
        const float brain = __float2bfloat16_rz(x), wide = __low2float(pair) + __high2float(pair);
        return wide + brain + float(__nv_fp8_e4m3(x)) + float(__nv_fp8_e5m2(x));
    }
};

struct WideIntegers {
    __host__ __device__ unsigned long long operator()(int i) const {
        const __int128 big = __int128(0x3456789abcdefLL * (i - 40)) * (1LL << 60) + i;
        return big / (i + 3) % 1000000007 + (static_cast<unsigned __int128>(big) * big >> 70);
    }
};

struct Node {
    int value;
    __host__ __device__ int twice() const { return 2 * value; }
    __host__ __device__ int square() const { return value * value; }
};

struct Row {
    short cells[7];
    double weight;
};

__host__ __device__ __noinline__ Row rotate(Row row, int by) {
    if (by == 0) return row;
    const short first = row.cells[0];
    for (int i = 0; i < 6; ++i) row.cells[i] = row.cells[i + 1];
    row.cells[6] = first;
    row.weight *= 2;
    Row result = rotate(row, by - 1);
    ++result.cells[by % 7];
    return result;
}

struct Calls {
    Row row{{3, 1, 4, 1, 5, 9, 2}, 0.5};

    __host__ __device__ double operator()(int i) const {
        int (Node::* volatile member)() const = i % 2 ? &Node::twice : &Node::square;
        const Row rotated = rotate(row, i % 4);
        return (Node{i}.*member)() + rotated.cells[i % 7] * rotated.weight + row.cells[i % 5];
    }
};

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

struct Square : Shape {
    int side;
    __device__ explicit Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

struct Point : Shape {
    __device__ int area() const override { return 0; }
};

__device__ Shape* shapes[threads];

void objects_outlive_their_kernel() {
    on_device<int>([] __device__(int i) {
        shapes[i] = i % 3 ? static_cast<Shape*>(new Square(i)) : new Point;
        return 0;
    });
    const std::vector<int> areas = on_device<int>([] __device__(int i) {
        const int area = shapes[i]->area();
        delete shapes[i];
        return area;
    });
    for (int i = 0; i < threads; ++i) EXPECT(areas[i] == (i % 3 ? i * i : 0));
}

void groups() {
    const std::vector<int3> got = on_device<int3>([] __device__(int i) {
        const cg::thread_block block = cg::this_thread_block();
        const cg::coalesced_group alike = cg::labeled_partition(cg::tiled_partition<32>(block), i % 4);
        return int3{cg::inclusive_scan(cg::tiled_partition<8>(block), i), cg::reduce(alike, i, cg::plus<int>()),
                    cg::reduce(cg::tiled_partition<64>(block), i, cg::greater<int>())};
    });
    for (int i = 0; i < threads; ++i) {
        EXPECT(got[i].x == (i / 8 * 8 + i) * (i % 8 + 1) / 2);
        EXPECT(got[i].y == 8 * (i / 32 * 32 + i % 4 + 14));
        EXPECT(got[i].z == (i | 63));
    }
}

__device__ int4 source[threads];

void barriers_and_copies() {
    const std::vector<int> got = on_device<int>([] __device__(int i) {
        using Barrier = cuda::barrier<cuda::thread_scope_block>;
        alignas(Barrier) __shared__ char storage[sizeof(Barrier)];
        __shared__ int4 staged[threads];
        __shared__ float total;
        auto& barrier = reinterpret_cast<Barrier&>(storage);
        source[i] = {i, 0, 0, 2 * i};
        if (i == 0) {
            init(&barrier, threads);
            total = 0;
        }
        __threadfence();
        __syncthreads();
        cuda::memcpy_async(&staged[i], &source[i ^ 77], cuda::aligned_size_t<16>(16), barrier);
        cuda::atomic_ref<float, cuda::thread_scope_block>(total).fetch_max(i);
        barrier.arrive_and_wait();
        return staged[i ^ 3].w + int(total);
    });
    for (int i = 0; i < threads; ++i) EXPECT(got[i] == 2 * (i ^ 3 ^ 77) + threads - 1);
}

void tensor_cores() {
    const std::vector<float> got = on_device<float>([] __device__(int i) {
        using namespace nvcuda::wmma;
        alignas(32) __shared__ __half a[256], b[256];
        alignas(32) __shared__ float c[256];
        for (int at = i; at < 256; at += threads) {
            a[at] = at % 7;
            b[at] = at % 5;
        }
        __syncthreads();
        if (i < 32) {
            fragment<matrix_a, 16, 16, 16, __half, row_major> left;
            fragment<matrix_b, 16, 16, 16, __half, row_major> right;
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 1);
            load_matrix_sync(left, a, 16);
            load_matrix_sync(right, b, 16);
            mma_sync(sums, left, right, sums);
            store_matrix_sync(c, sums, 16, mem_row_major);
        }
        __syncthreads();
        return c[2 * i];
    });
    for (int i = 0; i < threads; ++i) {
        int sum = 1;
        for (int k = 0; k < 16; ++k) sum += (i / 8 * 16 + k) % 7 * ((k * 16 + 2 * i % 16) % 5);
        EXPECT(got[i] == sum);
    }
}

int main() {
    CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
    expect_same(Mathematics<float>(), 1e-6);
    expect_same(Mathematics<double>(), 1e-14);
    expect_same(NarrowFloats());
    expect_same(WideIntegers());
    expect_same(Calls());
    objects_outlive_their_kernel();
    groups();
    barriers_and_copies();
    tensor_cores();
    std::puts("passed");
}
