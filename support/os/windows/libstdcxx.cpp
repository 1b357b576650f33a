// Two repairs of MinGW's C++ library.
#include <locale>
#include <mutex>

#include "support/os/windows/win32.h"

// GCC builds it with emulated thread-local variables, and clang uses the native ones. These are the only two that the
// library shares with its headers, so defining them here lets std::call_once link.
namespace std {
__thread void* __once_callable;
__thread void (*__once_call)();
extern "C" void __once_proxy() { __once_call(); }
}  // namespace std

// Before GCC 12.3, a std::filesystem::path writes UTF-8 but reads the code page of the locale. The linker puts this in
// place of codecvt<wchar_t, char>::do_in, which does that reading.
extern "C" std::codecvt_base::result __wrap__ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_(
    const void*, std::mbstate_t&, const char* from, const char* from_end, const char*& from_next, wchar_t* to,
    wchar_t* to_end, wchar_t*& to_next) {
    const int count = MultiByteToWideChar(CP_UTF8, 0, from, from_end - from, to, to_end - to);
    from_next = count ? from_end : from;
    to_next = to + count;
    return from_next == from_end ? std::codecvt_base::ok : std::codecvt_base::error;
}
