// What a compiled kernel and the driver agree on.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "ptx/hidden_arguments.h"

namespace zluda::ptx {

inline constexpr uint32_t warp_size = 32;
inline constexpr uint32_t max_block_threads = 1024;
inline constexpr uint32_t max_shared_bytes = 163 * 1024;
inline constexpr uint32_t max_parameter_bytes = 32764;

/// What lowering learnt about a kernel and all that it reaches.
struct KernelFacts {
    std::string name;
    /// Entry i of HiddenArguments::variables holds the address of the Variable with this link_name.
    std::vector<std::string> variables;
    uint32_t parameter_bytes = 0;
    uint32_t static_shared_bytes = 0;  ///< padded so that dynamic shared memory starts right after
    uint32_t max_threads = max_block_threads;
    bool uses_dynamic_shared = false;
    bool uses_messages = false;  ///< it may print, assert or trap: the driver reads the message buffer after it
    bool uses_heap = false;
    bool uses_grid_workspace = false;

    static auto fields(auto& self) {
        return std::tie(self.name, self.variables, self.parameter_bytes, self.static_shared_bytes, self.max_threads,
                        self.uses_dynamic_shared, self.uses_messages, self.uses_heap, self.uses_grid_workspace);
    }
};

}  // namespace zluda::ptx
