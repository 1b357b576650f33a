#include "zluda/maths/core/halves.h"

#include <algorithm>

namespace zluda::maths {
namespace {

template <typename From, typename To>
[[gnu::always_inline]] inline void convert_anywhere(const From* from, To* to, Index count) {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

#ifdef __x86_64__
template <typename From, typename To>
[[gnu::target("avx2,f16c")]] void convert_with_f16c(const From* from, To* to, Index count) {
    convert_anywhere(from, to, count);
}
#endif

template <typename From, typename To>
void convert(const From* from, To* to, Index count) {
#ifdef __x86_64__
    // Every processor with AVX2 has F16C.
    if (__builtin_cpu_supports("avx2")) return convert_with_f16c(from, to, count);
#endif
    convert_anywhere(from, to, count);
}

}  // namespace

void widen(Address from, Type type, float* to, Index count) {
    if (type == Type::f16) return convert(&element<_Float16>(from), to, count);
    const unsigned short* bits = &element<unsigned short>(from);
    std::transform(bits, bits + count, to, from_bfloat);
}

void narrow(const float* from, Address to, Type type, Index count) {
    if (type == Type::f16) return convert(from, &element<_Float16>(to), count);
    std::transform(from, from + count, &element<unsigned short>(to), to_bfloat);
}

}  // namespace zluda::maths
