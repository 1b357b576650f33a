#include "ze_backend/runtime/parameter_store.h"

#include <algorithm>

#include "support/bits.h"

namespace zluda::ze {
namespace {

constexpr uint64_t page_bytes = 128 << 10, cache_line_bytes = 64;
static_assert(page_bytes >= ptx::max_parameter_bytes);

}  // namespace

ParameterStore::Page::Page(const Gpu& gpu, SharedMark mark)
    : memory(gpu, page_bytes, backend::MemoryKind::pinned), passed(std::move(mark)) {}

void ParameterStore::turn_page(ze_command_list_handle_t list) {
    if (!open_.empty()) {
        ZE_CALL(zeCommandListAppendBarrier, list, open_.front().passed->event, 0, nullptr);
        full_.splice(full_.end(), open_);
    }
    // An event that has been signalled may still be on its way out of the list, until the next one has. That of the
    // page just closed will seldom have been, so it is not asked.
    if (full_.size() > 2 && std::next(full_.begin())->passed->is_reached()) {
        ZE_CALL(zeEventHostReset, full_.front().passed->event);
        open_.splice(open_.end(), full_, full_.begin());
    } else {
        open_.emplace_back(gpu_, marks_.take());
    }
    used_ = 0;
}

backend::Address ParameterStore::put(std::span<const std::byte> parameters, ze_command_list_handle_t list) {
    if (open_.empty() || parameters.size() > page_bytes - used_) turn_page(list);
    const Buffer& memory = open_.front().memory;
    const uint64_t offset = used_;
    std::ranges::copy(parameters, static_cast<std::byte*>(memory.data()) + offset);
    used_ += align_up(parameters.size(), cache_line_bytes);
    return memory.address() + offset;
}

}  // namespace zluda::ze
