#include "backend/device.h"

namespace zluda::backend {
namespace {

[[noreturn]] void refuse(const Device& device, const char* feature) {
    fail(Status::not_supported, "{} is not available on the {} back end", feature, device.info().backend);
}

constexpr const char* virtual_memory = "virtual memory management";
constexpr const char* sharing = "sharing memory between processes";

}  // namespace

Address Device::reserve(uint64_t, uint64_t, Address) { refuse(*this, virtual_memory); }
void Device::unreserve(Address, uint64_t) { refuse(*this, virtual_memory); }
std::unique_ptr<PhysicalMemory> Device::create_physical(uint64_t) { refuse(*this, virtual_memory); }
std::unique_ptr<PhysicalMemory> Device::import_physical(int) { refuse(*this, virtual_memory); }
void Device::set_access(Address, uint64_t, Access) { refuse(*this, virtual_memory); }
void Device::unmap(Address, uint64_t) { refuse(*this, virtual_memory); }
Device::SharedHandle Device::export_allocation(Address) { refuse(*this, sharing); }
Device::Imported Device::import_allocation(const SharedHandle&) { refuse(*this, sharing); }
void Device::close_import(Address) { refuse(*this, sharing); }

}  // namespace zluda::backend
