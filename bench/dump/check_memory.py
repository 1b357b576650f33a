#!/usr/bin/env python3
"""check_memory.py ZLUDA [FILES...]: the time and peak memory of `zluda check`, and the progress that it shows."""

import contextlib
import os
import pty
import re
import subprocess
import sys


def measure(zluda: str, file: str) -> None:
    terminal, inner = pty.openpty()
    process = subprocess.Popen([zluda, "check", file], stdout=inner, stderr=inner)
    os.close(inner)
    shown = b""
    # A terminal that the other side has closed gives an error.
    with contextlib.suppress(OSError):
        while piece := os.read(terminal, 1 << 16):
            shown += piece
    os.close(terminal)
    _, _, usage = os.wait4(process.pid, 0)
    text = shown.decode(errors="replace")
    updates = re.findall(r"zluda: checking[^\r]*", text)
    print(text.rpartition("\x1b[K")[2].partition("\r")[0])
    print(
        f"  {os.path.getsize(file) / 1e6:.0f} MB in {usage.ru_utime + usage.ru_stime:.1f} s of processor time, "
        f"with a peak of {usage.ru_maxrss * 1024 / 1e6:.0f} MB and {len(updates)} lines of progress"
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        print("To measure `zluda check` too, name a large library, such as PyTorch's libtorch_cuda.so.")
    for path in sys.argv[2:]:
        measure(sys.argv[1], path)
