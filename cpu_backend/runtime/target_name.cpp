// Names this machine's processor to the compiler, without LLVM's help.
#include "backend/discovery.h"
#include "cpu_backend/abi.h"
#include "support/os/platform.h"

namespace zluda::cpu {
namespace {

void add_feature(backend::TargetName& target, const std::string& feature) {
    target.features += (target.features.empty() ? "" : ",") + feature;
}

#if defined(__x86_64__)
void describe_this_machine(backend::TargetName& target) {
    __builtin_cpu_init();
    const int level = __builtin_cpu_supports("x86-64-v4")   ? 4
                      : __builtin_cpu_supports("x86-64-v3") ? 3
                      : __builtin_cpu_supports("x86-64-v2") ? 2
                                                            : 1;
    target.processor = level == 1 ? "x86-64" : format("x86-64-v{}", level);
    if (level < 3) return;
#define ADD_IF_PRESENT(name) \
    if (__builtin_cpu_supports(name)) add_feature(target, "+" name)
    ADD_IF_PRESENT("avxvnni");
    if (level == 4) {
        ADD_IF_PRESENT("avx512vbmi");
        ADD_IF_PRESENT("avx512vbmi2");
        ADD_IF_PRESENT("avx512vnni");
        ADD_IF_PRESENT("avx512vpopcntdq");
    }
#undef ADD_IF_PRESENT
    if (__builtin_cpu_is("amd")) add_feature(target, format("{}znver{}", tune_feature, level));
}
#else
void describe_this_machine(backend::TargetName& target) { target.processor = "aarch64"; }
#endif

}  // namespace

backend::TargetName target_name(const Options& options) {
    backend::TargetName target{.family = "cpu", .processor = options.processor};
    if (target.processor.empty()) describe_this_machine(target);
    if (options.scalar) add_feature(target, scalar_feature);
    if (options.debug) add_feature(target, debug_feature);
    if (options.checks.any()) add_feature(target, check_feature);
    // Both need the history of shared memory.
    if (options.checks.init || options.checks.race) add_feature(target, check_values_feature);
    if (os::is_windows) add_feature(target, no_red_zone_feature);
    if (options.always_vector) add_feature(target, always_vector_feature);
    return target;
}

}  // namespace zluda::cpu
