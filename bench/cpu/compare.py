#!/usr/bin/env python3
"""Times the kernels on our CPU device, on the installed OpenCL runtimes and as C++, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import chart

Times = dict[str, float]


@dataclass
class Contender:
    name: str
    api: str
    environment: dict[str, str]
    frameworks: Path | None = None  # the Python that has PyTorch and llama.cpp
    version: str = ""
    seconds: dict[str, Times] = field(default_factory=lambda: {"kernel": {}, "overhead": {}})
    disagreements: set[str] = field(default_factory=set)

    def measure(self, build: Path, outputs: str, kernels: list[str]) -> None:
        self.record([build / "bench/cpu/measure", self.api, outputs, *kernels])
        if self.frameworks:
            script = Path(__file__).with_name("real_kernels.py")
            self.record([build / "bin/zluda", "run", "--", self.frameworks, script, outputs, *kernels])

    def record(self, command: list[str | Path]) -> None:
        for line in subprocess.check_output(command, env=os.environ | self.environment, text=True).splitlines():
            result = json.loads(line)
            if result["kind"] == "version":
                self.version = result["name"]
                continue
            best = self.seconds[result["kind"]]
            best[result["name"]] = min(result["seconds"], best.get(result["name"], result["seconds"]))
            if not result["agrees"]:
                self.disagreements.add(result["name"])


def find_peers(tools: Path, libraries: str) -> list[Contender]:
    peers = []
    for name, folder in (("PoCL", "pocl"), ("Intel", "intel-opencl")):
        prefix = tools / folder
        if not prefix.is_dir():
            print(f"Skipping {name}: it is not installed in {prefix}.", file=sys.stderr)
            continue
        environment = {
            "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
            "LD_LIBRARY_PATH": libraries,
            "LD_PRELOAD": str(prefix / "lib/libstdc++.so.6"),
        }
        peers.append(Contender(name, "opencl", environment))
    return peers


def print_table(first: str, times: dict[str, Times], scale: float, ratios: dict[str, Times]) -> None:
    names = list(next(iter(times.values())))
    if not names:
        return
    rows = [[first, *times, *ratios], ["---", *["---:"] * (len(times) + len(ratios))]]
    for name in names:
        cells = [f"{column[name] * scale:.2f}" if name in column else "" for column in times.values()]
        rows.append([name, *cells, *(f"{column[name]:.2f}" if name in column else "" for column in ratios.values())])
    means = (f"**{geometric_mean(column.values()):.2f}**" if column else "" for column in ratios.values())
    rows.append(["**Geometric mean**", *[""] * len(times), *means])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n")


def speedups(kind: str, ours: Contender, rivals: list[Contender]) -> Times:
    """The time of the fastest rival that has one, over ours."""
    ratios = {}
    for name, seconds in ours.seconds[kind].items():
        if theirs := [rival.seconds[kind][name] for rival in rivals if name in rival.seconds[kind]]:
            ratios[name] = min(theirs) / seconds
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("kernels", nargs="*", help="only these; 'empty' stands for the overheads")
    parser.add_argument("--rounds", type=int, default=2, help="how often the contenders take turns")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()

    libraries = str(arguments.build / "lib/zluda")
    driver = {"LD_LIBRARY_PATH": libraries, "ZLUDA_BACKEND": "cpu"}
    python = arguments.tools / "pytorch/bin/python"
    if not python.exists():
        print(f"Skipping the kernels of PyTorch and llama.cpp: there is no {python}.", file=sys.stderr)
    frameworks = python if python.exists() else None
    ours = Contender("Ours", "cuda", driver, frameworks)
    alone = Contender("One core", "cuda", driver | {"ZLUDA_CPU_THREADS": "1"}, frameworks)
    ceiling = Contender("C++", "native", driver)
    peers = find_peers(arguments.tools, libraries)
    everyone = [ours, alone, *peers, ceiling]
    with tempfile.TemporaryDirectory() as outputs:
        subprocess.check_call([arguments.build / "bench/cpu/measure", "inputs", outputs])
        for _ in range(arguments.rounds):
            for contender in everyone:
                contender.measure(arguments.build, outputs, arguments.kernels)

    against_peers = speedups("kernel", ours, peers)
    ratios = {
        "Against the faster peer": against_peers,
        "Share of C++": speedups("kernel", ours, [ceiling]),
        "Against one core": speedups("kernel", ours, [alone]),
    }
    print_table("Kernel, ms", {each.name: each.seconds["kernel"] for each in [ours, *peers, ceiling]}, 1e3, ratios)
    ratios = {"Against the faster peer": speedups("overhead", ours, peers)}
    print_table("Overhead, µs", {each.name: each.seconds["overhead"] for each in [ours, *peers]}, 1e6, ratios)
    if arguments.chart and against_peers:
        arguments.chart.write_text(chart.draw("Our speed over that of the faster OpenCL runtime", against_peers))
    for contender in [ours, *peers, ceiling]:
        print(f"{contender.name}: {contender.version}")
    wrong = [contender for contender in everyone if contender.disagreements]
    for contender in wrong:
        print(f"{contender.name} disagrees with our first run on: {', '.join(sorted(contender.disagreements))}")
    if not wrong:
        print("All outputs agree.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
