#!/usr/bin/env python3
"""Compiles the kernels that `zluda-ptx-survey --save` wrote, and lists those that fail and the slowest."""

import argparse
import resource
import struct
import subprocess
import sys
from pathlib import Path


def sized(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def failure_of(compiler: Path, family: str, processor: str, source: bytes, timeout: float) -> str | None:
    """backend/compile.h describes the request and the response."""
    target = sized(family.encode()) + sized(processor.encode()) + sized(b"")
    request = target + struct.pack("<QBQ", 0, 0, 1) + sized(source) + b"\0" + sized(b"")
    try:
        result = subprocess.run(
            [compiler.resolve()], input=sized(request), capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        return f"not done in {timeout:g} s"
    response = result.stdout[8:]
    if not response:
        return f"the compiler ended with status {result.returncode}"
    if response[0] == 0:
        return None
    (length,) = struct.unpack_from("<Q", response, 2)
    return ascii(response[10 : 10 + length].decode(errors="replace"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=Path, help="build/libexec/zluda/zluda-compiler")
    parser.add_argument("folder", type=Path)
    parser.add_argument("family", help="cpu, amdgpu or spirv")
    parser.add_argument("processor", help="such as x86-64-v3 or gfx1100")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each kernel")
    parser.add_argument("--times", type=Path, help="a file to write each kernel's processor seconds to")
    options = parser.parse_args()
    seconds: dict[str, float] = {}
    failures = 0
    try:
        for path in sorted(options.folder.iterdir()):
            start = seconds_of_children()
            failure = failure_of(
                options.compiler, options.family, options.processor, path.read_bytes(), options.timeout
            )
            seconds[path.name] = seconds_of_children() - start
            if failure:
                failures += 1
                print(f"{path.name}: {failure}", flush=True)
        if options.times:
            options.times.write_text("".join(f"{name}\t{taken:.3f}\n" for name, taken in seconds.items()))
    except OSError as error:
        parser.error(str(error))
    print(
        f"{len(seconds) - failures} of {len(seconds)} kernels compiled, in {sum(seconds.values()):.0f} CPU s. Slowest:"
    )
    for name in sorted(seconds, key=seconds.__getitem__)[-5:]:
        print(f"  {name} {seconds[name]:.1f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
