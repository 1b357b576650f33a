#include "zluda/driver/memory/pinned_blocks.h"

#include "support/bits.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

constexpr uint64_t block_bytes = 2 << 20, alignment = 512;

struct Block {
    Device& device;
    std::shared_ptr<Buffer> memory;
    std::map<uint64_t, uint64_t> gaps{{0, block_bytes}};  ///< sizes by offset

    std::optional<uint64_t> take(uint64_t bytes) {
        for (const auto [offset, size] : gaps) {
            if (size < bytes) continue;
            gaps.erase(offset);
            if (size > bytes) gaps[offset + bytes] = size - bytes;
            return offset;
        }
        return std::nullopt;
    }

    void give_back(uint64_t offset, uint64_t bytes) {
        if (const auto after = gaps.extract(offset + bytes)) bytes += after.mapped();
        const auto next = gaps.lower_bound(offset);
        if (next != gaps.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
            std::prev(next)->second += bytes;
        } else {
            gaps[offset] = bytes;
        }
    }
};

std::shared_ptr<void> take_from(const std::shared_ptr<Block>& block, uint64_t bytes) {
    const std::optional<uint64_t> offset = block->take(bytes);
    if (!offset) return nullptr;
    return {pointer_to(block->memory->address + *offset),
            [block, at = *offset, bytes](void*) { block->give_back(at, bytes); }};
}

}  // namespace

std::shared_ptr<void> allocate_packed_pinned(Device& device, uint64_t bytes) {
    static auto& blocks = *new std::vector<std::weak_ptr<Block>>;
    bytes = align_up(bytes, alignment);
    std::erase_if(blocks, [](const std::weak_ptr<Block>& block) { return block.expired(); });
    for (auto known = blocks.rbegin(); known != blocks.rend(); ++known) {
        const auto block = known->lock();
        if (&block->device != &device) continue;
        if (auto memory = take_from(block, bytes)) return memory;
    }
    const auto block =
        std::make_shared<Block>(device, allocate_or_reclaim(device, block_bytes, backend::MemoryKind::pinned));
    blocks.push_back(block);
    return take_from(block, bytes);
}

}  // namespace zluda::driver
