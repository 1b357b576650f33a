#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "cpu_backend/runtime/system.h"
#include "support/bits.h"
#include "support/error.h"

namespace zluda::cpu::system {
namespace {

constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void* pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

[[noreturn]] void fail_call(const char* action, Status status = Status::operating_system) {
    const int cause = errno;
    fail(cause == ENOMEM ? Status::out_of_memory : status, "cannot {}: {}", action,
         std::generic_category().message(cause));
}

int flags_of(Protection protection) {
    switch (protection) {
    case Protection::read: return PROT_READ;
    case Protection::read_write: return PROT_READ | PROT_WRITE;
    case Protection::read_execute: return PROT_READ | PROT_EXEC;
    default: return PROT_NONE;
    }
}

struct stat status_of(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) fail_call("examine shared memory");
    return status;
}

}  // namespace

uint64_t page_bytes() {
    static const uint64_t bytes = sysconf(_SC_PAGESIZE);
    return bytes;
}

uint64_t reserve(uint64_t bytes, uint64_t preferred) {
    void* result = mmap(pointer(preferred), bytes, PROT_NONE, anonymous, -1, 0);
    return result == MAP_FAILED ? 0 : reinterpret_cast<uint64_t>(result);
}

void release(uint64_t address, uint64_t bytes) { munmap(pointer(address), bytes); }

void protect(uint64_t address, uint64_t bytes, Protection protection) {
    if (mprotect(pointer(address), bytes, flags_of(protection)) != 0) fail_call("change the access to memory");
}

void discard(uint64_t address, uint64_t bytes) {
    if (mmap(pointer(address), bytes, PROT_NONE, anonymous | MAP_FIXED, -1, 0) == MAP_FAILED) fail_call("free memory");
}

void prefer_large_pages(uint64_t address, uint64_t bytes) { madvise(pointer(address), bytes, MADV_HUGEPAGE); }

Pages::Pages(uint64_t bytes) : bytes_(align_up(bytes, page_bytes())), address_(reserve(bytes_ + 2 * page_bytes())) {
    if (!address_) fail(Status::out_of_memory, "no room for {} bytes of a kernel's working memory", bytes);
    address_ += page_bytes();
    if (mprotect(data(), bytes_, PROT_READ | PROT_WRITE) != 0) {
        release(address_ - page_bytes(), bytes_ + 2 * page_bytes());
        fail(Status::out_of_memory, "no memory for {} bytes of a kernel's working memory", bytes);
    }
}

Pages::~Pages() { release(address_ - page_bytes(), bytes_ + 2 * page_bytes()); }

MemoryFile MemoryFile::create(uint64_t bytes) {
    MemoryFile file(memfd_create("zluda", MFD_CLOEXEC));
    if (file.descriptor_ < 0 || ftruncate(file.descriptor_, bytes) != 0) fail_call("create shared memory");
    return file;
}

MemoryFile MemoryFile::duplicate(int descriptor) {
    MemoryFile file(fcntl(descriptor, F_DUPFD_CLOEXEC, 3));
    if (file.descriptor_ < 0) fail_call("import memory from that descriptor", Status::invalid_value);
    if (fcntl(file.descriptor_, F_GET_SEALS) < 0) fail(Status::invalid_value, "the descriptor is not exported memory");
    return file;
}

MemoryFile MemoryFile::of_process(int process, int descriptor, uint64_t identity) {
    const std::string path = format("/proc/{}/fd/{}", process, descriptor);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) fail_call("reach the exporting process's memory", Status::invalid_value);
    if (status.st_ino != identity) fail(Status::invalid_value, "the exported memory has been freed");
    MemoryFile file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (file.descriptor_ < 0) fail_call("open the exporting process's memory", Status::invalid_value);
    return file;
}

MemoryFile::MemoryFile(MemoryFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

MemoryFile::~MemoryFile() {
    if (descriptor_ >= 0) close(descriptor_);
}

int MemoryFile::new_descriptor() const {
    const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 3);
    if (copy < 0) fail_call("export memory");
    return copy;
}

uint64_t MemoryFile::identity() const { return status_of(descriptor_).st_ino; }
uint64_t MemoryFile::size() const { return status_of(descriptor_).st_size; }

void MemoryFile::write(std::string_view bytes) const {
    for (uint64_t done = 0; done < bytes.size();) {
        const ssize_t written = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, done);
        if (written < 0 && errno != EINTR) fail_call("fill shared memory");
        if (written > 0) done += written;
    }
}

void MemoryFile::map(uint64_t address, uint64_t offset, uint64_t bytes, Protection protection) const {
    if (mmap(pointer(address), bytes, flags_of(protection), MAP_SHARED | MAP_FIXED, descriptor_, offset) ==
        MAP_FAILED) {
        fail_call("map shared memory");
    }
}

}  // namespace zluda::cpu::system
