// Stands in front of a simulated GPU's library, to watch its calls or make one fail. ZLUDA_TEST_VENDOR names that
// library.
#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#ifdef HIP
#include "ext/hip_abi.h"
#define FUNCTIONS HIP_FUNCTIONS
#else
#include "ze_backend/runtime/api.h"
#define FUNCTIONS ZLUDA_ZE_FUNCTIONS
#endif

namespace {

std::atomic<int> calls_left = 0, failure = 0;
void (*watcher)(const char*) = nullptr;
std::atomic<const char*> failed_call = nullptr, counted_function = nullptr;

/// All arguments are integers or pointers.
using Word = uintptr_t;
#define PARAMETERS \
    Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

int forward(const char* name, PARAMETERS) {
    static void* const vendor = dlopen(std::getenv("ZLUDA_TEST_VENDOR"), RTLD_NOW);
    const auto function = reinterpret_cast<int (*)(PARAMETERS)>(dlsym(vendor, name));
    if (watcher) watcher(name);
    // A real wait reports a failure once the work has ended, and a real release frees what it can.
    bool takes_effect = false;
    for (const char* word : {"Synchronize", "Query", "Free", "Destroy", "Unload", "Unregister", "HostSignal"})
        takes_effect |= std::string_view(name).find(word) != std::string_view::npos;
    if (const int result = takes_effect ? function(ARGUMENTS) : 0) return result;
    const char* counted = counted_function;
    if ((counted && std::string_view(name) != counted) || --calls_left != 0)
        return takes_effect ? 0 : function(ARGUMENTS);
    failed_call = name;
    return failure;
}

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]]

/// The call with this number from now, counting from 1, gives `code`. With a `function`, only its calls count.
/// Returns the one that has failed before, if any.
EXPORT const char* fail_call(int number, int code, const char* function) {
    counted_function = function;
    failure = code;
    calls_left = number;
    return failed_call.exchange(nullptr);
}

EXPORT void watch_calls(void (*function)(const char*)) { watcher = function; }

#define X(name, ...) #name " "
EXPORT const char* function_names() { return FUNCTIONS(X); }
#undef X

#define X(name, ...)                                  \
    EXPORT int forward_##name(PARAMETERS) asm(#name); \
    int forward_##name(PARAMETERS) { return forward(#name, ARGUMENTS); }
FUNCTIONS(X)
