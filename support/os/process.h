// The calling process and thread.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace zluda::os {

uint32_t process_id();
uint64_t native_thread_id();
std::string program_path();
bool stderr_is_terminal();
bool stdin_is_terminal();
bool is_being_debugged();

/// The executable or library that holds `address`, or nothing if it is in none.
std::string file_containing(const void* address);

/// The nearest address on the stack from which another executable or library called this one, or null.
const void* foreign_caller();

void in_forked_child(void (*function)());
/// Windows stops a process's other threads, wherever they are, before its libraries run their last code.
bool other_threads_are_gone();
/// Calls `function` when this thread ends, though not when the process exits. Each thread has room for one.
void at_thread_exit(void (*function)());

/// A thread on which none of the application's signals arrives.
std::thread start_quiet_thread(std::function<void()> body);

}  // namespace zluda::os
