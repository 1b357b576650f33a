// GCC builds MinGW's libstdc++ with emulated thread-local variables, and clang uses the native ones. These are the
// only two that the library shares with its headers, so defining them here lets std::call_once link.
#include <mutex>

#if defined(__clang__) && defined(__GLIBCXX__)
namespace std {
__thread void* __once_callable;
__thread void (*__once_call)();
extern "C" void __once_proxy() { __once_call(); }
}  // namespace std
#endif
