#!/usr/bin/env python3
"""Measures the waits before a first result, and prints Markdown tables."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

PARTS = ("program", "module", "compiler")
TARGETS = ("cpu", "gfx1100", "spirv")
Command = Sequence[str | Path]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f}"


def processor_seconds(command: Command, source: Path, output: Path) -> float:
    with source.open("rb") as stdin, output.open("wb") as stdout:
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Run:
    seconds: float
    output: str


@dataclass
class Bench:
    build: Path
    tools: Path
    scratch: Path

    def program(self, name: str) -> Path:
        return self.build / "bench/startup" / f"startup-{name}"

    def toolkit(self, name: str) -> Path:
        cache = (self.build / "CMakeCache.txt").read_text()
        return Path(cache.split("\nPTXAS:FILEPATH=")[1].split("\n")[0]).with_name(name)

    def cold_and_warm(self, command: Command, variables: dict[str, str]) -> tuple[list[Run], list[Run]]:
        """Runs with every cache empty, and then runs that find them filled. Each is a new process."""
        caches = self.scratch / "caches"
        environment = os.environ | variables | {"ZLUDA_BACKEND": "cpu"}
        environment |= dict.fromkeys(("CUDA_CACHE_PATH", "POCL_CACHE_DIR"), str(caches))
        environment.pop("CUDA_CACHE_DISABLE", None)

        def run(is_cold: bool) -> Run:
            if is_cold:
                shutil.rmtree(caches, ignore_errors=True)
                caches.mkdir()
            start = time.perf_counter()
            output = subprocess.check_output(command, env=environment, cwd=caches, text=True)
            return Run(time.perf_counter() - start, output)

        return [run(True) for _ in range(5)], [run(False) for _ in range(21)]

    def small_program(self) -> None:
        ours = {"LD_LIBRARY_PATH": str(self.build / "lib/zluda")}
        results = {"Ours": self.cold_and_warm([self.program("cuda")], ours)}
        for name, folder in (("PoCL", "pocl"), ("Intel", "intel-opencl")):
            prefix = self.tools / folder
            if not prefix.is_dir():
                print(f"Skipping {name}: it is not installed in {prefix}.", file=sys.stderr)
                continue
            variables = {
                "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
                "LD_PRELOAD": str(prefix / "lib/libstdc++.so.6"),
            }
            results[name] = self.cold_and_warm([self.program("opencl"), "binary"], variables)
        rows = [
            [state, *(milliseconds(median(run.seconds for run in runs[index])) for runs in results.values())]
            for index, state in enumerate(("cold", "warm"))
        ]
        print_table(["Small program, whole process", *(f"{name}, ms" for name in results)], rows)

    def large_module(self, largest: dict[str, str | int]) -> None:
        own = self.scratch / "median.fatbin"
        image = f"--image3=kind=ptx,sm=80,file={self.scratch / 'median.ptx'}"
        subprocess.run([self.toolkit("fatbinary"), "--64", "--compress-all", f"--create={own}", image], check=True)
        variables = {"LD_LIBRARY_PATH": str(self.build / "lib/zluda")}
        modules = [
            self.cold_and_warm([self.program("first-launch"), str(file), str(at), str(largest["kernel"])], variables)
            for file, at in ((largest["file"], largest["offset"]), (own, 0))
        ]
        rows = []
        for index, state in enumerate(("cold", "warm")):
            spans = {
                "from the load to the result": [median(float(run.output) for run in runs[index]) for runs in modules],
                "whole process": [median(run.seconds for run in runs[index]) for runs in modules],
            }
            for span, (large, alone) in spans.items():
                rows.append([f"{state}, {span}", milliseconds(large), milliseconds(alone), f"{large / alone:.2f}"])
        size = f"{int(largest['text_bytes']) / 1e6:.0f} MB"
        print_table([f"One kernel of {largest['kernels']}", f"From {size}, ms", "Alone, ms", "Ratio"], rows)

    def compile_times(self, targets: list[str], lists_kernels: bool) -> None:
        output = self.scratch / "output"
        times: dict[str, dict[str, float]] = {}
        for ptx in sorted((self.scratch / "sample").glob("*.ptx")):
            architecture = ptx.read_text().partition(".target")[2].split()[0].rstrip(",")
            ptxas: Command = [self.toolkit("ptxas"), f"-arch={architecture}", "-w", "-o", self.scratch / "cubin", ptx]
            times[ptx.stem] = {"ptxas": processor_seconds(ptxas, ptx, output)}
            for target in targets:
                compiler = [self.build / "libexec/zluda/zluda-compiler"]
                times[ptx.stem][target] = processor_seconds(compiler, ptx.with_suffix(f".{target}"), output)
                # backend/compile.h describes the response.
                if (response := output.read_bytes())[8:9] != b"\0":
                    sys.exit(f"{ptx.name} failed for {target}: {response[18:300]!a}")
        rows = []
        for name in ("ptxas", *targets):
            seconds = [each[name] for each in times.values()]
            ratios = [each[name] / each["ptxas"] for each in times.values()]
            cells = [milliseconds(geometric_mean(seconds)), milliseconds(max(seconds))]
            rows.append([name, *cells, f"{geometric_mean(ratios):.2f}", f"{max(ratios):.2f}"])
        header = ["Geometric mean, ms", "Longest, ms", "Ratio, geometric mean", "Worst ratio"]
        print_table([f"Compiling {len(times)} kernels", *header], rows)
        if lists_kernels:
            rows = [[kernel, *map(milliseconds, each.values())] for kernel, each in times.items()]
            print_table(["Kernel", *(f"{name}, ms" for name in ("ptxas", *targets))], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append", help="this part, and not all")
    parser.add_argument("--library", type=Path, action="append", help="in place of PyTorch's and llama.cpp's")
    parser.add_argument("--kernels", type=int, default=60, help="the size of the sample")
    parser.add_argument("--target", choices=TARGETS, action="append", help="compile for this, and not all")
    parser.add_argument("--keep", type=Path, help="an empty folder for the sample, whose times are then listed")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    frameworks = [arguments.tools / "pytorch/lib" / name for name in ("libtorch_cuda.so", "libggml-cuda.so")]
    libraries = [path.resolve() for path in arguments.library or filter(Path.exists, frameworks)]

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), arguments.tools.resolve(), (arguments.keep or Path(folder)).resolve())
        bench.scratch.mkdir(parents=True, exist_ok=True)
        if "program" in parts:
            bench.small_program()
        if set(parts) == {"program"}:
            return
        if not libraries:
            print("Skipping the real kernels: there is no PyTorch, and no --library.", file=sys.stderr)
            return
        extract: Command = [bench.program("extract"), bench.scratch, str(arguments.kernels), *libraries]
        largest = json.loads(subprocess.check_output(extract))
        if "module" in parts:
            bench.large_module(largest)
        if "compiler" in parts:
            bench.compile_times(arguments.target or list(TARGETS), arguments.keep is not None)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
