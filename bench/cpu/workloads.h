// The inputs and launch shapes of the kernels in ../kernels.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace zluda::bench {

using Bytes = std::vector<uint8_t>;

/// A kernel's parameters are its output, then its inputs, then its numbers.
struct Workload {
    enum class Output : uint8_t { floats, integers };

    std::string name;
    std::array<unsigned, 2> grid, block;
    Output output;
    size_t output_bytes;
    std::vector<Bytes> inputs;
    std::vector<int> numbers;
    /// The share of outputs that may differ, where fusing a product can tip a comparison.
    double tolerated = 0;
};

std::vector<Workload> workloads();

}  // namespace zluda::bench
