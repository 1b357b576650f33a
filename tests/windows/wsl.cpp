// Stands in for `wsl.exe --exec PROGRAM` under Wine: it runs the Linux program, and passes bytes both ways.
#include <windows.h>

#include <string_view>

#include "tests/windows/linux_process.h"

int wmain(int count, wchar_t** arguments) {
    if (count != 3 || std::wstring_view(arguments[1]) != L"--exec") return 2;
    static const LinuxProcess program(arguments[2]);
    const auto pass_input = [](void*) -> DWORD {
        static char bytes[1 << 16];
        for (DWORD size = 0; ReadFile(GetStdHandle(STD_INPUT_HANDLE), bytes, sizeof bytes, &size, nullptr) && size;) {
            for (size_t done = 0; done < size;) {
                const size_t written = program.write_some(bytes + done, size - done);
                if (!written) ExitProcess(1);
                done += written;
            }
        }
        ExitProcess(0);
    };
    CreateThread(nullptr, 0, pass_input, nullptr, 0, nullptr);
    static char bytes[1 << 16];
    while (DWORD size = program.read_some(bytes, sizeof bytes)) {
        if (!WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), bytes, size, &size, nullptr)) break;
    }
    return 0;
}
