#!/usr/bin/env python3
"""Compares what Intel's GPU compiler makes of our SPIR-V and of the same kernels as OpenCL C."""

import argparse
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
# Both sides get the same promises: large buffers, exact division and sub-groups of 32.
OPTIONS = "-cl-intel-greater-than-4GB-buffer-required -cl-fp32-correctly-rounded-divide-sqrt"
SUB_GROUPS = "__attribute__((intel_reqd_sub_group_size(32))) __kernel void"


@dataclass
class Code:
    instructions: int
    spills: bool


def compile_with_ocloc(source: Path, device: str, arguments: list[str]) -> Code:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["ocloc", "compile", "-file", str(source), "-device", device, "-options", OPTIONS, *arguments]
        dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": scratch}
        subprocess.check_output(command, cwd=scratch, env=os.environ | dump)
        # The compiler may try again with other settings. Its last listing is the one that it keeps.
        listing = max(Path(scratch).glob("*.asm"), key=lambda path: path.stat().st_mtime_ns).read_text()
        return Code(int(re.findall(r"^//\.instCount (\d+)", listing, re.MULTILINE)[0]), "//.spill size" in listing)


def compare(text: str, rolled: bool, build: Path, device: str, scratch: Path) -> tuple[Code, Code]:
    block = "32,8" if re.search(r"\b[A-Z]+_Y\b", text) else "256"
    dialect = (KERNELS / "dialect.h").read_text().replace("__kernel void", SUB_GROUPS)
    cuda, ptx, module, opencl = (scratch / f"kernel.{suffix}" for suffix in ("cu", "ptx", "spv", "cl"))
    opencl.write_text(text.replace('#include "dialect.h"', dialect))
    cuda.write_text(opencl.read_text().replace("for (", '_Pragma("unroll 1") for (' if rolled else "for ("))
    nvcc = re.findall(r"^NVCC:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)[0]
    subprocess.check_call([nvcc, "-ptx", "-arch=compute_80", cuda, "-o", ptx])
    subprocess.check_call([build / "bin/zluda", "compile", ptx, "--target", "spirv", "--block", block, "-o", module])
    return compile_with_ocloc(module, device, ["-spirv_input"]), compile_with_ocloc(opencl, device, [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--device", default="pvc", help="one of ocloc's names")
    parser.add_argument("--rolled", action="store_true", help="keep nvcc from unrolling loops")
    arguments = parser.parse_args()
    print("| Kernel | Ours | OpenCL C | Ratio | Spills |\n| --- | ---: | ---: | ---: | --- |")
    ratios = []
    for source in sorted(set(KERNELS.glob("*.cu")) - {KERNELS / "empty.cu"}):
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = compare(
                source.read_text(), arguments.rolled, arguments.build.resolve(), arguments.device, Path(scratch)
            )
        ratios.append(ours.instructions / theirs.instructions)
        spills = ", ".join(name for name, code in (("ours", ours), ("OpenCL C", theirs)) if code.spills) or "none"
        print(
            f"| {source.stem} | {ours.instructions} | {theirs.instructions} | {ratios[-1]:.2f} | {spills} |", flush=True
        )
    print(f"| **Geometric mean** | | | **{geometric_mean(ratios):.2f}** | |")


if __name__ == "__main__":
    main()
