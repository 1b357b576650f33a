// The kernels that a dumped program used.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "backend/device.h"

namespace zluda::dumper {

struct Workload {
    struct Unit {
        std::string path;
        std::string name;  ///< that the driver gave it

        auto operator<=>(const Unit&) const = default;
    };
    /// Launches with one block shape and one size of shared memory.
    struct Use {
        backend::LaunchShape shape;
        uint64_t weight = 0;  ///< see weight_after
    };

    std::set<std::vector<Unit>> modules;
    std::map<std::string, std::vector<Use>> kernels;
};

bool is_dump(const std::string& folder);
Workload read_workload(const std::string& folder);

}  // namespace zluda::dumper
