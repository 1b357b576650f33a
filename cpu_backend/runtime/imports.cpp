#include "cpu_backend/runtime/imports.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>

#include "cpu_backend/checks/checker.h"
#include "cpu_backend/runtime/block_runner.h"

namespace zluda::cpu {
namespace {

using Runner = BlockRunner*;
using Word = uint32_t;
using Wide = unsigned __int128;
using SignedWide = __int128;

uint64_t nanoseconds() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// A half travels in the low bits of a float's register.
float widen_half(float carrier) {
    const auto half = std::bit_cast<Word>(carrier);
    const Word sign = (half & 0x8000) << 16, rest = (half & 0x7fff) << 13;
    const Word magnitude =
        rest >= 0x7c00U << 13 ? rest | 0x7f800000 : std::bit_cast<Word>(std::bit_cast<float>(rest) * 0x1p112F);
    return std::bit_cast<float>(sign | magnitude);
}

float narrow_to_half(double value) {
    const Word sign = std::signbit(value) ? 0x8000 : 0;
    const double magnitude = std::fabs(value);
    if (std::isnan(value))
        return std::bit_cast<float>(sign | 0x7e00 | (Word(std::bit_cast<uint64_t>(value) >> 42) & 0x1ff));
    if (magnitude >= 65520) return std::bit_cast<float>(sign | 0x7c00);
    const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, -14);
    const auto units = static_cast<Word>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    return std::bit_cast<float>(sign | (((exponent + 14) << 10) + units));
}

template <typename Real>
Real fused_multiply_add(Real a, Real b, Real c) {
#ifdef _WIN32
    static void* const exact = system::exact_math_function(sizeof(Real) == sizeof(float) ? "fmaf" : "fma");
    if (exact) return reinterpret_cast<Real (*)(Real, Real, Real)>(exact)(a, b, c);
#endif
    return std::fma(a, b, c);
}

template <typename Body, typename Result, typename... Arguments>
ZLUDA_KERNEL_ABI Result call_from_kernel(Arguments... arguments) {
    return Body{}(arguments...);
}

struct Import {
    std::string_view name;
    void* address;

    template <typename Body>
    Import(std::string_view name, Body body) : name(name), address(entry_of<Body>(+body)) {}

    template <typename Body, typename Result, typename... Arguments>
    static void* entry_of(Result (*)(Arguments...)) {
        return reinterpret_cast<void*>(call_from_kernel<Body, Result, Arguments...>);
    }
};

}  // namespace

void* find_import(std::string_view name) {
#define UNARY(symbol, function)                                \
    {#symbol "f", [](float x) { return std::function(x); }}, { \
        #symbol, [](double x) { return std::function(x); }     \
    }
    static const Import imports[] = {
        {service::barrier,
         [](Runner r, Word number, Word count, Word sum) { return r->barrier(number, count, sum, true); }},
        {service::barrier_arrive, [](Runner r, Word number, Word count) { r->barrier(number, count, 0, false); }},
        {service::shuffle,
         [](Runner r, Word members, Word value, Word lane) { return r->shuffle(members, value, lane); }},
        {service::ballot, [](Runner r, Word members, Word truth) { return r->ballot(members, truth); }},
        {service::active_lanes, [](Runner r, Word place) { return r->active_lanes(place); }},
        {service::yield, [](Runner r) { r->yield(); }},
        {service::exit, [](Runner r) { r->exit(); }},
        {service::abort, [](Runner r) { r->stop(BlockRunner::Stop::aborted); }},
        {service::stack_overflow, [](Runner r) { r->stop(BlockRunner::Stop::stack_overflow); }},
        {service::time, [] { return nanoseconds(); }},
        // What LLVM calls where the processor has no instruction. All of these are exact.
        {"memcpy", [](void* to, const void* from, size_t bytes) { return std::memcpy(to, from, bytes); }},
        {"memmove", [](void* to, const void* from, size_t bytes) { return std::memmove(to, from, bytes); }},
        {"memset", [](void* to, int value, size_t bytes) { return std::memset(to, value, bytes); }},
        UNARY(ceil, ceil),
        UNARY(floor, floor),
        UNARY(nearbyint, nearbyint),
        UNARY(rint, rint),
        UNARY(round, round),
        UNARY(roundeven, nearbyint),
        UNARY(sqrt, sqrt),
        UNARY(trunc, trunc),
        {"fmaf", [](float a, float b, float c) { return fused_multiply_add(a, b, c); }},
        {"fma", [](double a, double b, double c) { return fused_multiply_add(a, b, c); }},
        {"fminf", [](float a, float b) { return std::fmin(a, b); }},
        {"fmin", [](double a, double b) { return std::fmin(a, b); }},
        {"fmaxf", [](float a, float b) { return std::fmax(a, b); }},
        {"fmax", [](double a, double b) { return std::fmax(a, b); }},
        {"ldexpf", [](float x, int power) { return std::ldexp(x, power); }},
        {"ldexp", [](double x, int power) { return std::ldexp(x, power); }},
        {"__extendhfsf2", [](float half) { return widen_half(half); }},
        {"__extendhfdf2", [](float half) -> double { return widen_half(half); }},
        {"__truncsfhf2", [](float x) { return narrow_to_half(x); }},
        {"__truncdfhf2", [](double x) { return narrow_to_half(x); }},
        {"__udivti3", [](Wide a, Wide b) { return a / b; }},
        {"__umodti3", [](Wide a, Wide b) { return a % b; }},
        {"__divti3", [](SignedWide a, SignedWide b) { return a / b; }},
        {"__modti3", [](SignedWide a, SignedWide b) { return a % b; }},
    };
#undef UNARY
    for (const Import& import : imports) {
        if (import.name == name) return import.address;
    }
    return checks::find_service(name);
}

}  // namespace zluda::cpu
