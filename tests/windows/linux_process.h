// A Linux program, started from a Windows one that runs under Wine. Wine's own pipes do not reach such a child, so this
// makes Linux's system calls itself.
#pragma once

#include <cstddef>
#include <string>

class LinuxProcess {
public:
    /// `program` is a Windows path.
    explicit LinuxProcess(const std::wstring& program);

    /// To its standard input, and from its standard output. They return 0 at the end.
    size_t write_some(const void* bytes, size_t size) const;
    size_t read_some(void* bytes, size_t size) const;

private:
    int input_, output_;
};
