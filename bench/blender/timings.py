#!/usr/bin/env python3
"""Times Cycles: compiling its module, starting, and rendering beside its own CPU device."""

import argparse
import contextlib
import os
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCENES = ("diffuse_and_glass", "image_textures", "subsurface_and_volume", "hair_and_instances", "motion_blur")


@dataclass
class Cost:
    seconds: float = 0
    processor_seconds: float = 0
    resident_bytes: int = 0


def members_of(session: int) -> dict[str, list[str]]:
    """The fields of /proc/PID/stat after the name."""
    members = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.name)) == session:
                members[path.name] = (path / "stat").read_text().rpartition(")")[2].split()
    return members


def run(command: list[str | Path]) -> Cost:
    """Samples the command's whole session, since the compiler's processes are not its children."""
    cost, start = Cost(), time.monotonic()
    ticks: dict[str, int] = {}
    with subprocess.Popen(command, start_new_session=True) as process:
        while process.poll() is None:
            members = members_of(process.pid)
            ticks |= {name: int(fields[11]) + int(fields[12]) for name, fields in members.items()}
            pages = sum(int(fields[21]) for fields in members.values())
            cost.resident_bytes = max(cost.resident_bytes, pages * resource.getpagesize())
            time.sleep(0.25)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    cost.seconds, cost.processor_seconds = time.monotonic() - start, sum(ticks.values()) / os.sysconf("SC_CLK_TCK")
    return cost


def compile_each_to_spirv(command: list[str | Path], ptx: Path, output: Path) -> Cost:
    """As the driver does. LLVM takes time with the square of a SPIR-V module's size."""
    total = Cost()
    for kernel in re.findall(r"\.entry (\w+)", ptx.read_text()):
        cost = run([*command, "--kernel", kernel])
        subprocess.check_call(["spirv-val", output])
        total.seconds += cost.seconds
        total.processor_seconds += cost.processor_seconds
        total.resident_bytes = max(total.resident_bytes, cost.resident_bytes)
    return total


def measure_compilers(build: Path, environment: Path, targets: list[str], scratch: Path) -> None:
    ptx, output = scratch / "cycles.ptx", scratch / "output"
    subprocess.check_call(["zstd", "-qd", next(environment.rglob("kernel_compute_75.ptx.zst")), "-o", ptx])
    ptxas = re.findall(r"^PTXAS:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)[0]
    print("| Compiler | Seconds | Processor seconds | Memory, GB |\n| --- | ---: | ---: | ---: |")
    for target in targets:
        ours: list[str | Path] = [build / "bin/zluda", "compile", "--target", target, ptx, "-o", output]
        if target == "spirv":
            cost = compile_each_to_spirv(ours, ptx, output)
        else:
            cost = run([ptxas, "-arch=sm_80", ptx, "-o", output] if target == "ptxas" else ours)
        figures = f"{cost.seconds:.0f} | {cost.processor_seconds:.0f} | {cost.resident_bytes / 1e9:.1f}"
        print(f"| {target} | {figures} |", flush=True)


def measure_renders(build: Path, environment: Path, scratch: Path) -> None:
    def render(device: str, scene: str, width: int, samples: int) -> list[float]:
        command: list[str | Path] = [build / "bin/zluda", "run", "--backend", "cpu", "--", environment / "bin/python"]
        command += ["-B", HERE / "render.py", device, scene, str(width), str(samples)]
        settings = {"CUDA_CACHE_PATH": str(scratch), "PYTHONPATH": str(HERE.parents[1] / "tests/apps")}
        output = subprocess.check_output(command, env=os.environ | settings, text=True)
        return [float(seconds) for seconds in re.findall(r"^([\d.]+) ([\d.]+)$", output, re.MULTILINE)[0]]

    cold, warm = (render("GPU", SCENES[0], 16, 1)[0] for _ in range(2))
    print(f"\nThe first small frame takes {cold:.1f} s from an empty cache, and {warm:.2f} s in a later start.\n")
    print("| Scene | CUDA device, s | Cycles' CPU device, s | Ratio |\n| --- | ---: | ---: | ---: |")
    for scene in SCENES:
        ours, theirs = (render(device, scene, 320, 16)[1] for device in ("GPU", "CPU"))
        print(f"| {scene} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("environment", type=Path, help="a Python environment with bpy")
    parser.add_argument("parts", nargs="*", default=["ptxas", "gfx1100", "render"], help="ptxas, targets, or render")
    arguments = parser.parse_args()
    targets = [part for part in arguments.parts if part != "render"]
    with tempfile.TemporaryDirectory() as scratch:
        if targets:
            measure_compilers(arguments.build, arguments.environment, targets, Path(scratch))
        if "render" in arguments.parts:
            measure_renders(arguments.build, arguments.environment, Path(scratch))


if __name__ == "__main__":
    main()
