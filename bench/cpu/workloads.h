// The inputs and launch shapes of the kernels in ../kernels and ../real.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace zluda::bench {

using Bytes = std::vector<uint8_t>;

/// A kernel's parameters are the workload's output, then its inputs, then these numbers.
struct Launch {
    std::array<unsigned, 2> grid, block;
    std::vector<int> numbers;
    std::string kernel;  ///< empty if it has the workload's name
};

struct Workload {
    enum class Output : uint8_t { floats, integers };
    /// For all but `own`, the launches are the peers' form of what the library does in its own way.
    enum class Origin : uint8_t { own, cub, framework };

    std::string name;
    std::vector<Launch> launches;
    Output output;
    size_t output_bytes;
    std::vector<std::function<Bytes()>> inputs;
    /// The share of outputs that may differ, where fusing a product can tip a comparison.
    double tolerated = 0;
    Origin origin = Origin::own;
};

/// Those that are one source for every contender.
std::vector<Workload> own_workloads();
std::vector<Workload> real_workloads();

}  // namespace zluda::bench
