// Advice about managed memory. The memory is always reachable from everywhere, so advice is only kept to be read back.
#include <algorithm>

#include "support/bits.h"
#include "support/os/pages.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

constexpr uint64_t page_bytes = 4096;

/// The advice for each part of the pages of a range. Pageable memory takes advice too, and forgets it.
std::vector<Advice*> advice_for(Address address, uint64_t bytes) {
    require(bytes > 0, "the range is empty");
    if (!allocation_at(address) && devices()[0]->reaches_pageable_memory()) {
        require(os::is_mapped(pointer_to(address), bytes), "the range is not memory of this process");
        return {};
    }
    Allocation& memory = allocation_holding(address, bytes);
    require(memory.kind == backend::MemoryKind::managed, "the range is not managed memory");
    const Address first = address - address % page_bytes, end = align_up(address + bytes, page_bytes);
    memory.advice.try_emplace(0);
    for (const Address edge : {first, end})
        memory.advice.emplace(edge, std::prev(memory.advice.upper_bound(edge))->second);
    std::vector<Advice*> parts;
    for (auto part = memory.advice.find(first); part->first != end; ++part) parts.push_back(&part->second);
    return parts;
}

CUmemLocation location_of(CUdevice device) {
    return {device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, device};
}

CUdevice ordinal_of(const CUmemLocation& location) {
    if (location.type == CU_MEM_LOCATION_TYPE_INVALID) return CU_DEVICE_INVALID;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

CUmemLocation checked(CUmemLocation location) {
    device_at(location);
    if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) return {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
    return location.type == CU_MEM_LOCATION_TYPE_HOST ? location_of(CU_DEVICE_CPU) : location;
}

/// What holds for all parts.
Advice common_advice(const std::vector<Advice*>& parts) {
    require(!parts.empty(), "the range is not managed memory");
    Advice common = *parts.front();
    const auto agree = [](CUmemLocation& a, const CUmemLocation& b) {
        if (a.type != b.type || a.id != b.id) a = {};
    };
    for (const Advice* part : parts) {
        common.read_mostly &= part->read_mostly;
        agree(common.preferred, part->preferred);
        agree(common.last_prefetch, part->last_prefetch);
        std::erase_if(common.accessed_by, [&](CUdevice device) { return !part->accessed_by.contains(device); });
    }
    return common;
}

int single_value(const Advice& advice, CUmem_range_attribute attribute) {
    const auto id_of = [](const CUmemLocation& location) { return location.type ? location.id : CU_DEVICE_INVALID; };
    switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: return advice.read_mostly;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: return ordinal_of(advice.preferred);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: return advice.preferred.type;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: return id_of(advice.preferred);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: return ordinal_of(advice.last_prefetch);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: return advice.last_prefetch.type;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: return id_of(advice.last_prefetch);
    default: reject(CUDA_ERROR_INVALID_VALUE, "the attribute is unknown");
    }
}

}  // namespace

void api::cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUmemLocation location) {
    require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY,
            "the advice is unknown");
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY) {
        location = checked(location);
    }
    for (Advice* part : advice_for(address, bytes)) {
        switch (advice) {
        case CU_MEM_ADVISE_SET_READ_MOSTLY: part->read_mostly = true; break;
        case CU_MEM_ADVISE_UNSET_READ_MOSTLY: part->read_mostly = false; break;
        case CU_MEM_ADVISE_SET_PREFERRED_LOCATION: part->preferred = location; break;
        case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: part->preferred = {}; break;
        case CU_MEM_ADVISE_SET_ACCESSED_BY: part->accessed_by.insert(ordinal_of(location)); break;
        case CU_MEM_ADVISE_UNSET_ACCESSED_BY: part->accessed_by.erase(ordinal_of(location)); break;
        }
    }
}

void api::cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device) {
    api::cuMemAdvise_v2(address, bytes, advice, location_of(device));
}

void api::cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned flags,
                                CUstream stream) {
    require_flags(flags, 0);
    find_stream(stream);
    location = checked(location);
    for (Advice* part : advice_for(address, bytes)) part->last_prefetch = location;
}

void api::cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream) {
    api::cuMemPrefetchAsync_v2(address, bytes, location_of(device), 0, stream);
}

void api::cuMemDiscardBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, unsigned long long flags,
                                 CUstream stream) {
    require_flags(flags, 0);
    require(addresses && sizes && count > 0, "the batch is empty");
    find_stream(stream);
    for (size_t i = 0; i < count; ++i) advice_for(addresses[i], sizes[i]);
}

void api::cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, CUmemLocation* locations,
                                  size_t* first_ranges, size_t location_count, unsigned long long flags,
                                  CUstream stream) {
    require_flags(flags, 0);
    require(addresses && sizes && locations && first_ranges && location_count > 0, "the batch is empty");
    const size_t* const last = first_ranges + location_count;
    require(first_ranges[0] == 0 && std::is_sorted<const size_t*>(first_ranges, last) && last[-1] < count,
            "the locations' indices are out of order or out of range");
    for (size_t i = 0; i < count; ++i) {
        const size_t location = std::upper_bound<const size_t*>(first_ranges, last, i) - first_ranges - 1;
        api::cuMemPrefetchAsync_v2(addresses[i], sizes[i], locations[location], 0, stream);
    }
}

void api::cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                            CUmemLocation* locations, size_t* first_ranges, size_t location_count,
                                            unsigned long long flags, CUstream stream) {
    api::cuMemPrefetchBatchAsync(addresses, sizes, count, locations, first_ranges, location_count, flags, stream);
}

void api::cuMemRangeGetAttribute(void* data, size_t data_bytes, CUmem_range_attribute attribute, CUdeviceptr address,
                                 size_t bytes) {
    require(data && data_bytes > 0 && data_bytes % sizeof(int) == 0, "the buffer's size is not a multiple of 4");
    const Advice advice = common_advice(advice_for(address, bytes));
    const std::span<int> values(static_cast<int*>(data), data_bytes / sizeof(int));
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        auto next = advice.accessed_by.begin();
        for (int& value : values) value = next == advice.accessed_by.end() ? CU_DEVICE_INVALID : *next++;
        return;
    }
    require(values.size() == 1, "the attribute takes 4 bytes");
    values[0] = single_value(advice, attribute);
}

void api::cuMemRangeGetAttributes(void** data, size_t* data_bytes, CUmem_range_attribute* attributes, size_t count,
                                  CUdeviceptr address, size_t bytes) {
    require(data && data_bytes && attributes && count > 0, "there is no attribute");
    for (size_t i = 0; i < count; ++i)
        api::cuMemRangeGetAttribute(data[i], data_bytes[i], attributes[i], address, bytes);
}

void api::cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t bytes, unsigned flags) {
    const auto stream = find_stream(handle);
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE,
            "the flags are invalid");
    require(flags != CU_MEM_ATTACH_SINGLE || stream->role != Stream::Role::legacy,
            "memory cannot be attached to the legacy stream alone");
    advice_for(address, std::max<size_t>(bytes, 1));
}

}  // namespace zluda::driver
