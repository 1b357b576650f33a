#include "support/os/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"

namespace zluda::os {
namespace {

constexpr size_t shared_bytes = 4096;
constexpr int shared_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

}  // namespace

void* map_low_pages(size_t bytes) {
    constexpr uint64_t step = uint64_t{1} << 20, limit = uint64_t{1} << 32;
    // The lowest addresses are left to a program's own image and heap.
    for (uint64_t address = limit / 4; address + bytes <= limit; address += step) {
        void* memory = mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (memory == reinterpret_cast<void*>(address)) return memory;
        if (memory != MAP_FAILED) munmap(memory, bytes);
    }
    fail(Status::out_of_memory, "no room is left below 4 GiB for {} bytes", bytes);
}

void unmap_pages(void* memory, size_t bytes) { munmap(memory, bytes); }

bool is_mapped(const void* memory, size_t bytes) {
    const auto address = reinterpret_cast<uintptr_t>(memory);
    const uintptr_t offset = address % getpagesize();
    return bytes <= SIZE_MAX / 2 && msync(reinterpret_cast<void*>(address - offset), bytes + offset, MS_ASYNC) == 0;
}

SharedPage::SharedPage() : file_(memfd_create("zluda-shared-page", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    if (!file_ || ftruncate(file_.get(), shared_bytes) != 0 || fcntl(file_.get(), F_ADD_SEALS, shared_seals) != 0) {
        fail_with_errno("create", "shared memory");
    }
    map();
}

SharedPage::SharedPage(const Name& name) {
    const std::string path = format("/proc/{}/fd/{}", name.process, name.descriptor);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_ino != name.identity) {
        fail(Status::invalid_value, "process {} does not share such an object, or no longer does", name.process);
    }
    file_ = Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
    map();
}

SharedPage::SharedPage(int descriptor) : file_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) { map(); }

SharedPage::~SharedPage() { munmap(memory_, shared_bytes); }

void SharedPage::map() {
    struct stat status{};
    if (!file_ || fstat(file_.get(), &status) != 0 || status.st_size != shared_bytes ||
        fcntl(file_.get(), F_GET_SEALS) != shared_seals) {
        fail(Status::invalid_value, "the handle was not exported by this driver");
    }
    memory_ = mmap(nullptr, shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory_ == MAP_FAILED) fail_with_errno("map", "shared memory");
    name_ = {static_cast<uint32_t>(getpid()), file_.get(), status.st_ino};
}

int SharedPage::new_descriptor() const {
    const int copy = fcntl(file_.get(), F_DUPFD_CLOEXEC, 0);
    if (copy < 0) fail_with_errno("export", "shared memory");
    return copy;
}

}  // namespace zluda::os
