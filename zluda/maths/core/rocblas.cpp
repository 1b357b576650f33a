// Products on AMD GPUs: rocBLAS queues them on the HIP stream behind the caller's.
#include <climits>
#include <map>

#include "backend/native.h"
#include "ext/rocblas_abi.h"
#include "support/os/environment.h"
#include "support/os/platform.h"
#include "zluda/maths/core/algebra.h"
#include "zluda/maths/core/tuned.h"

namespace zluda::maths {
namespace {

using rocblas::Datatype;
using rocblas::Result;

/// It is only used under the driver's lock.
struct RocBlas {
#define X(name, ...) Result (*name)(__VA_ARGS__);
    ROCBLAS_FUNCTIONS(X)
#undef X
    int (*get_device)(int*);
    int (*set_device)(int);
    /// A handle has device memory of its own, so work on two streams must not share one.
    std::map<std::pair<int, void*>, rocblas::Handle*> handles;
};

RocBlas* open() {
    const std::string root = os::variable("ROCM_PATH");
    std::vector<std::string> folders{"", "/opt/rocm/lib/"}, files;
    if (!root.empty()) folders = {format("{}/lib/", root), format("{}/lib64/", root)};
    for (const std::string& folder : folders) {
        for (const int version : {5, 4}) files.push_back(format("{}librocblas.so.{}", folder, version));
    }
    if (os::is_windows) files = {"rocblas.dll", os::variable("HIP_PATH") + "/bin/rocblas.dll"};
    const auto opened = open_tuned_library(files, "there is no rocBLAS; install it beside HIP");
    if (!opened) return nullptr;
    const auto find = [&]<typename Function>(Function& function, const char* name) {
        function = reinterpret_cast<Function>(opened->library.find(name));
        if (!function) fail(Status::not_found, "{} is not rocBLAS: it lacks {}", opened->file, name);
    };
    RocBlas api;
#define X(name, ...) find(api.name, #name);
    ROCBLAS_FUNCTIONS(X)
#undef X
    // These are found in the HIP that it links.
    find(api.get_device, "hipGetDevice");
    find(api.set_device, "hipSetDevice");
    return new RocBlas(std::move(api));
}

Datatype datatype(Type type) {
    constexpr Datatype by_type[] = {Datatype::f32, Datatype::f64, Datatype::c32,  Datatype::c64,
                                    Datatype::i32, Datatype::f16, Datatype::bf16, Datatype::i8};
    return by_type[static_cast<int>(type)];
}

bool has_types(Type computed, const Product& p) {
    const Type input = p.a.type, output = p.d.type;
    if (p.b.type != input || p.c.type != output) return false;
    if (computed == Type::i32) return input == Type::i8 && output == Type::i32;
    return is_half(input) ? output == input || output == Type::f32 : input == computed && output == computed;
}

struct Gemm {
    Type computed;
    Product p;
    BlasOperand a, b, c, d;

    Result queue_on(const RocBlas& api, rocblas::Handle* handle) const;
};

/// A host value, in the type to compute in.
const void* factor(const Scalar& scalar, Type computed, Complex<double>& room) {
    if (scalar.address) return reinterpret_cast<const void*>(scalar.address);
    const Address bytes = address_of(&room);
    if (computed == Type::i32) {
        element<int>(bytes) = scalar.integer;
    } else {
        const auto value = scalar.get<Complex<double>>();
        store(bytes, 0, real_type(computed), value.re), store(bytes, 1, real_type(computed), value.im);
    }
    return &room;
}

Result Gemm::queue_on(const RocBlas& api, rocblas::Handle* handle) const {
    api.rocblas_set_pointer_mode(handle, p.alpha.address ? rocblas::PointerMode::device : rocblas::PointerMode::host);
    Complex<double> room[2];
    const void *alpha = factor(p.alpha, computed, room[0]), *beta = factor(p.beta, computed, room[1]);
    const auto start = [](const Matrix& matrix) { return reinterpret_cast<void*>(matrix.start()); };
    const auto op_a = static_cast<rocblas::Operation>(a.operation), op_b = static_cast<rocblas::Operation>(b.operation);
    const Datatype input = datatype(p.a.type), output = datatype(p.d.type);
    if (p.d.indirect) {
        return api.rocblas_gemm_batched_ex(handle, op_a, op_b, p.m, p.n, p.k, alpha, start(p.a), input, a.leading,
                                           start(p.b), input, b.leading, beta, start(p.c), output, c.leading,
                                           start(p.d), output, d.leading, p.batch, datatype(computed), 0, 0, 0);
    }
    return api.rocblas_gemm_strided_batched_ex(handle, op_a, op_b, p.m, p.n, p.k, alpha, start(p.a), input, a.leading,
                                               p.a.batch_stride, start(p.b), input, b.leading, p.b.batch_stride, beta,
                                               start(p.c), output, c.leading, p.c.batch_stride, start(p.d), output,
                                               d.leading, p.d.batch_stride, p.batch, datatype(computed), 0, 0, 0);
}

bool run(RocBlas& api, const backend::HipStream& queue, const Gemm& gemm) {
    int previous = queue.device;
    api.get_device(&previous);
    api.set_device(queue.device);
    rocblas::Handle*& handle = api.handles[{queue.device, queue.stream}];
    const bool is_queued = (handle || api.rocblas_create_handle(&handle) == Result::success) &&
                           api.rocblas_set_stream(handle, queue.stream) == Result::success &&
                           gemm.queue_on(api, handle) == Result::success;
    api.set_device(previous);
    return is_queued;
}

bool is_addressable(const Product& p) {
    for (const Matrix* matrix : {&p.a, &p.b, &p.c, &p.d}) {
        if (matrix->indirect != p.d.indirect || (matrix->indirect && matrix->start() != matrix->data)) return false;
    }
    // Both factors are on the device, or neither is.
    return p.batch <= INT_MAX && !p.alpha.address == !p.beta.address;
}

}  // namespace

bool multiply_with_rocblas(Work& work, Type computed, const Product& given) {
    Product p = given;
    const auto a = as_blas_operand(p.a, p.m, p.k), b = as_blas_operand(p.b, p.k, p.n),
               d = as_blas_operand(p.d, p.m, p.n);
    if (!a || !b || !d || a->operation == BlasOperand::conjugated || b->operation == BlasOperand::conjugated ||
        d->operation != BlasOperand::as_is) {
        return false;
    }
    for (const Scalar* scalar : {&p.alpha, &p.beta}) {
        if (scalar->address && (scalar->type != computed || scalar->conjugated)) return false;
    }
    // A c that rocBLAS cannot take, such as a bias, is first copied into d.
    auto c = as_blas_operand(p.c, p.m, p.n);
    if (p.beta.is(0) || !c || c->operation != BlasOperand::as_is) p.c = p.d, c = d;
    if (!has_types(computed, p) || !is_addressable(p)) return false;
    static RocBlas* const api = open();
    if (!api) return false;
    if (!p.beta.is(0) && given.c.data != p.c.data) copy(work, p.m, p.n, given.c, p.d, p.batch);
    return work.submit([gemm = Gemm{computed, p, *a, *b, *c, *d}](void* queue) {
        return run(*api, *static_cast<const backend::HipStream*>(queue), gemm);
    });
}

}  // namespace zluda::maths
