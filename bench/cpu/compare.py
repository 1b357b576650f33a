#!/usr/bin/env python3
"""Times the kernels on our CPU device and on the OpenCL runtimes that are installed, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean


@dataclass
class Contender:
    name: str
    api: str
    environment: dict[str, str]
    version: str = ""
    seconds: dict[str, dict[str, float]] = field(default_factory=lambda: {"kernel": {}, "overhead": {}})
    disagreements: set[str] = field(default_factory=set)

    def measure(self, build: Path, outputs: str, kernels: list[str]) -> None:
        command = [str(build / "bench/cpu/measure"), self.api, outputs, *kernels]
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


def print_table(kind: str, unit: str, scale: float, ours: list[Contender], peers: list[Contender]) -> None:
    names = list(ours[0].seconds[kind])
    if not names:
        return
    times = {contender.name: contender.seconds[kind] for contender in ours + peers}
    rivals = {peer.name: times[peer.name] for peer in peers}
    if len(peers) > 1:
        rivals["the faster"] = {name: min(times[peer.name][name] for peer in peers) for name in names}
    speedups = [{name: rival[name] / ours[0].seconds[kind][name] for name in names} for rival in rivals.values()]
    header = [kind.capitalize(), *(f"{name}, {unit}" for name in times), *(f"Against {name}" for name in rivals)]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    for name in names:
        cells = [f"{seconds[name] * scale:.2f}" for seconds in times.values()]
        rows.append([name, *cells, *(f"{speedup[name]:.2f}" for speedup in speedups)])
    means = (f"**{geometric_mean(speedup.values()):.2f}**" for speedup in speedups)
    rows.append(["**Geometric mean**", *[""] * len(times), *means])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("kernels", nargs="*", help="only these; 'empty' stands for the overheads")
    parser.add_argument("--rounds", type=int, default=2, help="how often the contenders take turns")
    arguments = parser.parse_args()

    libraries = str(arguments.build / "lib/zluda")
    driver = {"LD_LIBRARY_PATH": libraries, "ZLUDA_BACKEND": "cpu"}
    ours = [Contender("Ours", "cuda", driver), Contender("Scalar path", "cuda", driver | {"ZLUDA_CPU_PATH": "scalar"})]
    peers = find_peers(arguments.tools, libraries)
    with tempfile.TemporaryDirectory() as outputs:
        for _ in range(arguments.rounds):
            for contender in ours + peers:
                contender.measure(arguments.build, outputs, arguments.kernels)

    print_table("kernel", "ms", 1e3, ours, peers)
    print_table("overhead", "µs", 1e6, ours[:1], peers)
    for contender in ours[:1] + peers:
        print(f"{contender.name}: {contender.version}")
    wrong = [contender for contender in ours + peers if contender.disagreements]
    for contender in wrong:
        print(f"{contender.name} disagrees with our first run on: {', '.join(sorted(contender.disagreements))}")
    if not wrong:
        print("All outputs agree.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
