#include "cpu_backend/runtime/imports.h"

#include <chrono>
#include <cmath>
#include <cstring>

#include "cpu_backend/runtime/block_runner.h"

// The compiler's own support library.
extern "C" {
void __extendhfsf2();
void __extendhfdf2();
void __truncsfhf2();
void __truncdfhf2();
void __udivti3();
void __umodti3();
void __divti3();
void __modti3();
}

namespace zluda::cpu {
namespace {

using Runner = BlockRunner*;
using Word = uint32_t;

uint64_t nanoseconds() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

struct Import {
    std::string_view name;
    void* address;

    template <typename Function>
    Import(std::string_view name, Function* function) : name(name), address(reinterpret_cast<void*>(function)) {}
};

}  // namespace

void* find_import(std::string_view name) {
#define LIBRARY(function) {#function, ::function}
#define REAL(function) \
    LIBRARY(function##f), { #function, static_cast<double (*)(double)>(::function) }
    static const Import imports[] = {
        {service::barrier,
         +[](Runner r, Word number, Word count, Word sum) { return r->barrier(number, count, sum, true); }},
        {service::barrier_arrive, +[](Runner r, Word number, Word count) { r->barrier(number, count, 0, false); }},
        {service::shuffle,
         +[](Runner r, Word members, Word value, Word lane) { return r->shuffle(members, value, lane); }},
        {service::ballot, +[](Runner r, Word members, Word truth) { return r->ballot(members, truth); }},
        {service::active_lanes, +[](Runner r, Word place) { return r->active_lanes(place); }},
        {service::yield, +[](Runner r) { r->yield(); }},
        {service::exit, +[](Runner r) { r->exit(); }},
        {service::abort, +[](Runner r) { r->stop(BlockRunner::Stop::aborted); }},
        {service::stack_overflow, +[](Runner r) { r->stop(BlockRunner::Stop::stack_overflow); }},
        {service::time, nanoseconds},
        // What LLVM calls where the processor has no instruction. All of these are exact.
        LIBRARY(memcpy),
        LIBRARY(memmove),
        LIBRARY(memset),
        REAL(ceil),
        REAL(floor),
        REAL(nearbyint),
        REAL(rint),
        REAL(round),
        REAL(roundeven),
        REAL(sqrt),
        REAL(trunc),
        LIBRARY(fmaf),
        {"fma", static_cast<double (*)(double, double, double)>(::fma)},
        LIBRARY(fminf),
        {"fmin", static_cast<double (*)(double, double)>(::fmin)},
        LIBRARY(fmaxf),
        {"fmax", static_cast<double (*)(double, double)>(::fmax)},
        LIBRARY(ldexpf),
        {"ldexp", static_cast<double (*)(double, int)>(::ldexp)},
#if defined(__x86_64__)
        LIBRARY(__extendhfsf2),
        LIBRARY(__extendhfdf2),
        LIBRARY(__truncsfhf2),
        LIBRARY(__truncdfhf2),
#endif
        LIBRARY(__udivti3),
        LIBRARY(__umodti3),
        LIBRARY(__divti3),
        LIBRARY(__modti3),
    };
#undef REAL
#undef LIBRARY
    for (const Import& import : imports) {
        if (import.name == name) return import.address;
    }
    return nullptr;
}

}  // namespace zluda::cpu
