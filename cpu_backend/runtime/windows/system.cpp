#include "cpu_backend/runtime/system.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cstring>
#include <mutex>

#include "cpu_backend/runtime/faulting_instruction.h"
#include "support/bits.h"
#include "support/error.h"
#include "support/os/windows/win32.h"

namespace zluda::cpu::system {
namespace {

void* pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

[[noreturn]] void refuse_sharing() { fail(Status::not_supported, "the CPU device cannot share memory on Windows"); }

struct FaultTarget {
    FaultHandler handler;
    void* argument;
    Fault fault;
    void *own_stack_base, *own_stack_limit;
};
thread_local FaultTarget target{};

NT_TIB& thread_block() { return *reinterpret_cast<NT_TIB*>(NtCurrentTeb()); }

void call_handler() { target.handler(target.argument, target.fault); }

LONG NTAPI on_exception(EXCEPTION_POINTERS* exception) {
    if (!target.handler) return EXCEPTION_CONTINUE_SEARCH;
    const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
    CONTEXT& context = *exception->ContextRecord;
    switch (record.ExceptionCode) {
    case EXCEPTION_ACCESS_VIOLATION:
    case EXCEPTION_IN_PAGE_ERROR:
        target.fault = {Fault::Kind::bad_address, record.ExceptionInformation[1]};
        if (target.fault.address == UINT64_MAX) {
            std::array<uint64_t, 16> registers{};
            std::memcpy(registers.data(), &context.Rax, sizeof registers);
            const bool is_misaligned = is_misaligned_access(reinterpret_cast<const uint8_t*>(context.Rip), registers);
            target.fault.kind = is_misaligned ? Fault::Kind::misaligned : Fault::Kind::impossible_address;
        }
        break;
    case EXCEPTION_DATATYPE_MISALIGNMENT: target.fault = {Fault::Kind::misaligned, 0}; break;
    case EXCEPTION_ILLEGAL_INSTRUCTION:
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
    case EXCEPTION_INT_OVERFLOW: target.fault = {Fault::Kind::bad_instruction, context.Rip}; break;
    default: return EXCEPTION_CONTINUE_SEARCH;
    }
    context.Rip = reinterpret_cast<uint64_t>(call_handler);
    context.Rsp = (context.Rsp & ~uint64_t{15}) - 64 - sizeof(void*);
    return EXCEPTION_CONTINUE_EXECUTION;
}

}  // namespace

uint64_t page_bytes() { return 4096; }

uint64_t reserve(uint64_t bytes, uint64_t preferred) {
    void* result = VirtualAlloc(pointer(preferred), bytes, MEM_RESERVE, PAGE_NOACCESS);
    return result || !preferred ? reinterpret_cast<uint64_t>(result) : reserve(bytes);
}

void release(uint64_t address, uint64_t) { VirtualFree(pointer(address), 0, MEM_RELEASE); }

void protect(uint64_t address, uint64_t bytes, Protection protection) {
    constexpr DWORD flags[] = {PAGE_NOACCESS, PAGE_READONLY, PAGE_READWRITE, PAGE_EXECUTE_READ};
    if (!VirtualAlloc(pointer(address), bytes, MEM_COMMIT, PAGE_READWRITE))
        fail(Status::out_of_memory, "cannot take {} bytes of memory: {}", bytes, os::error_text(GetLastError()));
    DWORD before = 0;
    if (!VirtualProtect(pointer(address), bytes, flags[static_cast<int>(protection)], &before))
        os::fail_with_last_error("change", "the access to memory");
}

void discard(uint64_t address, uint64_t bytes) {
    if (!VirtualFree(pointer(address), bytes, MEM_DECOMMIT)) os::fail_with_last_error("free", "memory");
}

void prefer_large_pages(uint64_t, uint64_t) {}

Pages::Pages(uint64_t bytes) : bytes_(align_up(bytes, page_bytes())), address_(reserve(bytes_ + 2 * page_bytes())) {
    if (!address_) fail(Status::out_of_memory, "no room for {} bytes of a kernel's working memory", bytes);
    address_ += page_bytes();
    if (!VirtualAlloc(data(), bytes_, MEM_COMMIT, PAGE_READWRITE)) {
        release(address_ - page_bytes(), 0);
        fail(Status::out_of_memory, "no memory for {} bytes of a kernel's working memory", bytes);
    }
}

Pages::~Pages() { release(address_ - page_bytes(), 0); }

// See `can_share_memory`.
MemoryFile MemoryFile::create(uint64_t) { refuse_sharing(); }
MemoryFile MemoryFile::duplicate(int) { refuse_sharing(); }
MemoryFile MemoryFile::of_process(int, int, uint64_t) { refuse_sharing(); }
MemoryFile::MemoryFile(MemoryFile&& other) noexcept = default;
MemoryFile::~MemoryFile() = default;
int MemoryFile::new_descriptor() const { refuse_sharing(); }
uint64_t MemoryFile::identity() const { refuse_sharing(); }
uint64_t MemoryFile::size() const { refuse_sharing(); }
void MemoryFile::write(std::string_view) const { refuse_sharing(); }
void MemoryFile::map(uint64_t, uint64_t, uint64_t, Protection) const { refuse_sharing(); }

int process_id() { return GetCurrentProcessId(); }

// A new thread has the default floating-point mode, and Windows has no signals.
void prepare_thread(const char* name) {
    const auto describe = reinterpret_cast<HRESULT(WINAPI*)(HANDLE, const wchar_t*)>(
        reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "SetThreadDescription")));
    if (describe) describe(GetCurrentThread(), os::wide(name).c_str());
}

void watch_for_faults() {
    static std::once_flag installed;
    std::call_once(installed, AddVectoredExceptionHandler, TRUE, on_exception);
}

// Windows refuses to go on after an exception with a stack pointer outside the bounds that it knows.
void enter_kernel(FaultHandler handler, void* argument, const Pages& stacks) {
    NT_TIB& block = thread_block();
    target = {handler, argument, {}, block.StackBase, block.StackLimit};
    block.StackBase = stacks.data() + stacks.size();
    block.StackLimit = stacks.data();
}

void leave_kernel() {
    target.handler = nullptr;
    thread_block().StackBase = target.own_stack_base;
    thread_block().StackLimit = target.own_stack_limit;
}

uint32_t usable_cores() {
    DWORD_PTR allowed = 0, present = 0;
    const bool is_limited = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present;
    return std::max<uint32_t>(is_limited ? std::popcount(allowed) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

uint64_t usable_memory_bytes() {
    MEMORYSTATUSEX status{.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
}

uint32_t cache_bytes() {
    DWORD bytes = 0;
    GetLogicalProcessorInformation(nullptr, &bytes);
    std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
    if (!GetLogicalProcessorInformation(parts.data(), &bytes)) return 0;
    for (const auto& part : parts) {
        if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
    }
    return 0;
}

std::string processor_name() {
    wchar_t name[128];
    DWORD bytes = sizeof name;
    if (RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", L"ProcessorNameString",
                     RRF_RT_REG_SZ, nullptr, name, &bytes) != ERROR_SUCCESS) {
        return "CPU";
    }
    const std::string text = os::narrow(name);
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

void* exact_math_function(const char* name) {
    static const HMODULE library = LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return library ? reinterpret_cast<void*>(GetProcAddress(library, name)) : nullptr;
}

}  // namespace zluda::cpu::system
