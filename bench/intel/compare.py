#!/usr/bin/env python3
"""Compares what Intel's GPU compiler makes of our SPIR-V and of the same kernels as OpenCL C."""

import argparse
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
# Both sides get the same promises: large buffers, exact division and sub-groups of 32.
OPTIONS = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt"
SUB_GROUPS = "__attribute__((intel_reqd_sub_group_size(32))) __kernel void"
INSTRUCTION = re.compile(r"^\s*(?:\(\S+\)\s*)?(?!nop|illegal)[a-z]\S*\s+\S", re.MULTILINE)


@dataclass
class Code:
    instructions: int
    spills: bool


def compile_with_ocloc(source: Path, device: str, arguments: list[str]) -> Code:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["ocloc", "compile", "-file", str(source), "-device", device, "-options", OPTIONS, *arguments]
        log = subprocess.check_output([*command, "-output", "code", "-output_no_suffix"], cwd=scratch, text=True)
        binary = next(path for path in Path(scratch).iterdir() if path.name in ("code", "code.bin"))
        subprocess.check_output(["ocloc", "disasm", "-file", binary, "-device", device, "-dump", "text"], cwd=scratch)
        listings = [path for path in Path(scratch, "text").glob("*.asm") if "Symbol_Table" not in path.name]
        return Code(sum(len(INSTRUCTION.findall(path.read_text())) for path in listings), "spilled" in log)


def compare(source: Path, build: Path, device: str, scratch: Path) -> tuple[Code, Code]:
    text = source.read_text()
    block = "32,8" if re.search(r"\b[A-Z]+_Y\b", text) else "256"
    module, opencl = scratch / "ours.spv", scratch / "theirs.cl"
    ptx = build / "bench/kernels" / f"{source.stem}.ptx"
    subprocess.check_call([build / "bin/zluda", "compile", ptx, "--target", "spirv", "--block", block, "-o", module])
    dialect = (KERNELS / "dialect.h").read_text().replace("__kernel void", SUB_GROUPS)
    opencl.write_text(text.replace('#include "dialect.h"', dialect))
    return compile_with_ocloc(module, device, ["-spirv_input"]), compile_with_ocloc(opencl, device, [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--device", default="pvc", help="one of ocloc's names")
    arguments = parser.parse_args()
    print(
        "| Kernel | Ours | OpenCL C | Ratio | Spills, ours | Spills, OpenCL C |\n| --- | ---: | ---: | ---: | --- | --- |"
    )
    ratios = []
    for source in sorted(set(KERNELS.glob("*.cu")) - {KERNELS / "empty.cu"}):
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = compare(source, arguments.build.resolve(), arguments.device, Path(scratch))
        ratios.append(ours.instructions / theirs.instructions)
        spills = " | ".join("yes" if code.spills else "no" for code in (ours, theirs))
        print(
            f"| {source.stem} | {ours.instructions} | {theirs.instructions} | {ratios[-1]:.2f} | {spills} |", flush=True
        )
    print(f"| **Geometric mean** | | | **{geometric_mean(ratios):.2f}** | | |")


if __name__ == "__main__":
    main()
