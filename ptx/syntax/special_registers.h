#pragma once

#include <cstdint>
#include <string_view>

namespace zluda::ptx {

/// X(name, bits, form): a `vector` has .x, .y and .z, and a `numbered` name ends in a number.
#define ZLUDA_SPECIAL_REGISTERS(X)            \
    X(tid, 32, vector)                        \
    X(ntid, 32, vector)                       \
    X(ctaid, 32, vector)                      \
    X(nctaid, 32, vector)                     \
    X(laneid, 32, scalar)                     \
    X(warpid, 32, scalar)                     \
    X(nwarpid, 32, scalar)                    \
    X(smid, 32, scalar)                       \
    X(nsmid, 32, scalar)                      \
    X(gridid, 64, scalar)                     \
    X(is_explicit_cluster, 1, scalar)         \
    X(clusterid, 32, vector)                  \
    X(nclusterid, 32, vector)                 \
    X(cluster_ctaid, 32, vector)              \
    X(cluster_nctaid, 32, vector)             \
    X(cluster_ctarank, 32, scalar)            \
    X(cluster_nctarank, 32, scalar)           \
    X(lanemask_eq, 32, scalar)                \
    X(lanemask_le, 32, scalar)                \
    X(lanemask_lt, 32, scalar)                \
    X(lanemask_ge, 32, scalar)                \
    X(lanemask_gt, 32, scalar)                \
    X(clock, 32, scalar)                      \
    X(clock_hi, 32, scalar)                   \
    X(clock64, 64, scalar)                    \
    X(pm, 32, numbered)                       \
    X(envreg, 32, numbered)                   \
    X(globaltimer, 64, scalar)                \
    X(globaltimer_lo, 32, scalar)             \
    X(globaltimer_hi, 32, scalar)             \
    X(reserved_smem_offset_begin, 32, scalar) \
    X(reserved_smem_offset_end, 32, scalar)   \
    X(reserved_smem_offset_cap, 32, scalar)   \
    X(reserved_smem_offset_, 32, numbered)    \
    X(total_smem_size, 32, scalar)            \
    X(aggr_smem_size, 32, scalar)             \
    X(dynamic_smem_size, 32, scalar)          \
    X(current_graph_exec, 64, scalar)

enum class SpecialRegister : uint8_t {
#define X(name, bits, form) name,
    ZLUDA_SPECIAL_REGISTERS(X)
#undef X
};

struct SpecialRegisterDescription {
    enum Form : uint8_t { scalar, vector, numbered };

    std::string_view name;
    uint32_t bits;
    Form form;
};

inline constexpr SpecialRegisterDescription special_registers[] = {
#define X(name, bits, form) {"%" #name, bits, SpecialRegisterDescription::form},
    ZLUDA_SPECIAL_REGISTERS(X)
#undef X
};

}  // namespace zluda::ptx
