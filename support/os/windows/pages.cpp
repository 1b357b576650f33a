#include "support/os/pages.h"

#include <atomic>
#include <chrono>

#include "support/error.h"
#include "support/os/windows/win32.h"

namespace zluda::os {
namespace {

constexpr size_t shared_bytes = 4096;

std::wstring object_name(const SharedPage::Name& name) {
    return wide(format("Local\\zluda-{}-{}-{}", name.process, name.descriptor, name.identity));
}

[[noreturn]] void refuse_descriptors() { fail(Status::not_supported, "Windows has no file descriptors to share"); }

}  // namespace

void* map_low_pages(size_t bytes) {
    constexpr uint64_t step = uint64_t{1} << 20, limit = uint64_t{1} << 32;
    for (uint64_t address = limit / 4; address + bytes <= limit; address += step) {
        if (void* memory =
                VirtualAlloc(reinterpret_cast<void*>(address), bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE))
            return memory;
    }
    fail(Status::out_of_memory, "no room is left below 4 GiB for {} bytes", bytes);
}

void unmap_pages(void* memory, size_t) { VirtualFree(memory, 0, MEM_RELEASE); }

bool is_mapped(const void* memory, size_t bytes) {
    if (bytes > SIZE_MAX / 2) return false;
    const auto start = reinterpret_cast<uintptr_t>(memory);
    MEMORY_BASIC_INFORMATION region{};
    for (uintptr_t next = start; next - start < bytes;
         next = reinterpret_cast<uintptr_t>(region.BaseAddress) + region.RegionSize) {
        if (!VirtualQuery(reinterpret_cast<void*>(next), &region, sizeof region) || region.State != MEM_COMMIT)
            return false;
    }
    return true;
}

SharedPage::SharedPage() {
    static std::atomic<int32_t> count = 0;
    name_ = {GetCurrentProcessId(), ++count,
             static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count())};
    file_ = own(
        CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, 0, shared_bytes, object_name(name_).c_str()));
    if (!file_) fail_with_last_error("create", "shared memory");
    map();
}

SharedPage::SharedPage(const Name& name)
    : file_(own(OpenFileMappingW(FILE_MAP_WRITE, FALSE, object_name(name).c_str()))), name_(name) {
    if (!file_)
        fail(Status::invalid_value, "process {} does not share such an object, or no longer does", name.process);
    map();
}

SharedPage::SharedPage(int) { refuse_descriptors(); }
SharedPage::~SharedPage() { UnmapViewOfFile(memory_); }

void SharedPage::map() {
    memory_ = MapViewOfFile(handle_of(file_), FILE_MAP_WRITE, 0, 0, shared_bytes);
    if (!memory_) fail_with_last_error("map", "shared memory");
}

int SharedPage::new_descriptor() const { refuse_descriptors(); }

}  // namespace zluda::os
