// Runs our gfx1100 code and clang's, made from the same source, on the interpreter, and prints a table of what they
// execute. It fails if their results differ.
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <numeric>

#include "bench/cpu/workloads.h"
#include "hip_backend/abi.h"
#include "tests/amd/interpreter/dispatch.h"

namespace {

using namespace amdgpu;
using zluda::bench::Bytes;
using zluda::bench::Workload;

/// The interpreter is slow, so only the start of a grid runs.
constexpr unsigned most_blocks = 256;

struct Run {
    Counts counts;
    unsigned registers;
    Bytes output;

    uint64_t of(Category category) const { return counts[static_cast<size_t>(category)]; }
    /// A SIMD of gfx1100 holds 16 waves, and has 1536 registers, which it gives out by 24.
    unsigned waves() const { return std::min(16U, 1536 / 24 / ((registers + 23) / 24)); }
    uint64_t total() const { return std::accumulate(counts.begin(), counts.end(), uint64_t{0}); }
};

Run run(const Workload& workload, bool ours) {
    std::ifstream file(format("{}/{}.{}.co", OBJECT_FOLDER, workload.name, ours ? "ours" : "clang"), std::ios::binary);
    const std::string image{std::istreambuf_iterator(file), {}};
    const Processor processor{"gfx1100"};
    Memory memory;
    CodeObject object(image.data(), processor, memory);
    const Kernel& kernel = object.kernels().front();
    const zluda::bench::Launch& launch = workload.launches.front();
    const unsigned columns = std::min(launch.grid[0], most_blocks),
                   rows = std::min(launch.grid[1], most_blocks / columns);
    Dispatch dispatch{&kernel, {columns, rows, 1}, {launch.block[0], launch.block[1], 1}};
    dispatch.arguments.resize(kernel.argument_bytes);

    unsigned offset = 0;
    const auto pass = [&](const auto& value) {
        std::memcpy(&dispatch.arguments.at(offset), &value, sizeof value);
        offset += sizeof value;
    };
    const auto upload = [&](const Bytes& bytes) {
        const Region region = memory.allocate(bytes.size(), Region::Kind::device);
        std::memcpy(region.contents, bytes.data(), bytes.size());
        pass(region.address);
        return region;
    };
    Bytes output(workload.output_bytes);
    const Region result = upload(output);
    for (const auto& input : workload.inputs) upload(input());
    for (const int number : launch.numbers) pass(number);
    if (ours) {
        offset = zluda::hip::arguments_offset(offset);
        pass(zluda::hip::Arguments{
            .hidden = {.grid = {columns, rows, 1}, .block = {launch.block[0], launch.block[1], 1}}});
    }
    const Counts counts = amdgpu::run(dispatch, processor, memory);
    std::memcpy(output.data(), result.contents, output.size());
    return {counts, kernel.vector_registers, std::move(output)};
}

bool agree(const Workload& workload, const Bytes& one, const Bytes& other) {
    size_t different = 0;
    for (size_t at = 0; at < one.size(); at += sizeof(float)) {
        if (std::memcmp(&one[at], &other[at], sizeof(float)) == 0) continue;
        float a = 0, b = 0;
        std::memcpy(&a, &one[at], sizeof a);
        std::memcpy(&b, &other[at], sizeof b);
        different +=
            workload.output == Workload::Output::integers || !(std::fabs(a - b) <= 1e-3 * (1e-3 + std::fabs(b)));
    }
    return static_cast<double>(different) <= workload.tolerated * static_cast<double>(one.size()) / sizeof(float);
}

}  // namespace

int main() {
    std::cout << "| Kernel | Instructions, ours | clang's | Ratio | Scratch and flat, ours | clang's | VGPRs, ours | "
                 "clang's | Waves, ours | clang's |\n"
                 "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
    const std::vector<Workload> workloads = zluda::bench::own_workloads();
    double logarithms = 0;
    bool all_agree = true;
    for (const Workload& workload : workloads) {
        const Run ours = run(workload, true), theirs = run(workload, false);
        const double ratio = static_cast<double>(ours.total()) / static_cast<double>(theirs.total());
        logarithms += std::log(ratio);
        const auto slow = [](const Run& each) { return each.of(Category::scratch) + each.of(Category::flat); };
        std::cout << format("| {} | {} | {} | {:.2f} | {} | {} | {} | {} | {} | {} |\n", workload.name, ours.total(),
                            theirs.total(), ratio, slow(ours), slow(theirs), ours.registers, theirs.registers,
                            ours.waves(), theirs.waves())
                  << std::flush;
        if (agree(workload, ours.output, theirs.output)) continue;
        std::cerr << workload.name << ": the results differ\n";
        all_agree = false;
    }
    std::cout << format("\nGeometric mean of the ratios: {:.2f}\n",
                        std::exp(logarithms / static_cast<double>(workloads.size())));
    return all_agree ? 0 : 1;
}
