#include <algorithm>

#include "zluda/driver/code/module.h"
#include "zluda/driver/core/command.h"

namespace zluda::driver {
namespace {

uint32_t blocks_at_once(Function& function, int threads, size_t shared_bytes) {
    require(threads > 0, "the block is empty");
    if (shared_bytes > ptx::max_shared_bytes) return 0;
    return function.blocks_per_multiprocessor(
        {{}, {static_cast<uint32_t>(threads)}, static_cast<uint32_t>(shared_bytes)});
}

uint32_t multiprocessors_for(const Function& function) {
    const auto context = current_context_if_any();
    return (context && &context->root() == function.context.get() ? context : function.context)->multiprocessors;
}

uint32_t blocks_at_once(Function& function, const CUlaunchConfig& config) {
    const backend::Extent block{config.blockDimX, config.blockDimY, config.blockDimZ};
    return blocks_at_once(function, static_cast<int>(std::min<uint64_t>(block.count(), INT32_MAX)),
                          config.sharedMemBytes);
}

}  // namespace

void api::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function, int threads,
                                                               size_t shared_bytes, unsigned flags) {
    require_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    required(blocks) = blocks_at_once(*find_function(function), threads, shared_bytes);
}

void api::cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                      size_t shared_bytes) {
    api::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0);
}

void api::cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction handle,
                                                    CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit,
                                                    unsigned flags) {
    require_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    require(grid && block && limit >= 0, "a pointer argument is null, or the limit negative");
    const auto function = find_function(handle);
    const int most = function->attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    constexpr int warp = ptx::warp_size;
    int best_blocks = 0, best_threads = 0;
    for (int threads = limit ? std::min(limit, most) : most; threads > 0; threads = (threads - 1) / warp * warp) {
        if (shared_bytes_for) {
            const Unlocked unlocked;
            shared_bytes = shared_bytes_for(threads);
        }
        if (shared_bytes > function->max_dynamic_shared_bytes()) continue;
        const int blocks = blocks_at_once(*function, threads, shared_bytes);
        if (blocks * threads <= best_blocks * best_threads) continue;
        best_blocks = blocks;
        best_threads = threads;
    }
    *grid = best_blocks * multiprocessors_for(*function);
    *block = best_threads;
}

void api::cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                           CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit) {
    api::cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_bytes_for, shared_bytes, limit, 0);
}

void api::cuOccupancyAvailableDynamicSMemPerBlock(size_t* result, CUfunction handle, int blocks, int threads) {
    const auto function = find_function(handle);
    const auto fits = [&](size_t bytes) {
        return static_cast<int>(blocks_at_once(*function, threads, bytes)) >= blocks;
    };
    require(result && blocks > 0 && fits(0), "a multiprocessor cannot run so many blocks");
    size_t enough = 0, too_much = function->max_dynamic_shared_bytes() + 1;
    while (too_much - enough > 1) {
        const size_t middle = (enough + too_much) / 2;
        (fits(middle) ? enough : too_much) = middle;
    }
    *result = enough;
}

void api::cuOccupancyMaxPotentialClusterSize(int* blocks, CUfunction function, const CUlaunchConfig* config) {
    required(blocks) = blocks_at_once(*find_function(function), required(config)) > 0;
}

void api::cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle, const CUlaunchConfig* config) {
    const auto function = find_function(handle);
    for (const CUlaunchAttribute& attribute : required(required(config).attrs, required(config).numAttrs)) {
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            LaunchAttributes().set(attribute.id, attribute.value);
    }
    required(clusters) = blocks_at_once(*function, *config) * multiprocessors_for(*function);
}

}  // namespace zluda::driver
