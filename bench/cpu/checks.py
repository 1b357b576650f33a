#!/usr/bin/env python3
"""checks.py BUILD [KERNELS...]: times the kernels on the scalar path, without checks and with each set of them."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from compare import Contender


def main(build: str, *kernels: str) -> int:
    with tempfile.TemporaryDirectory() as outputs:
        driver = {"LD_LIBRARY_PATH": f"{build}/lib/zluda", "ZLUDA_BACKEND": "cpu", "ZLUDA_CPU_PATH": "scalar"}
        driver |= {"ZLUDA_CPU_THREADS": "1", "MEASURE_ONCE": "1"}
        plain = Contender("plain", "cuda", driver)
        checked = [
            Contender(kinds, "cuda", driver | {"ZLUDA_CHECK": kinds, "ZLUDA_CHECK_MARK": f"{outputs}/found"})
            for kinds in ("memory", "all")
        ]
        for contender in plain, *checked:
            contender.measure(Path(build), outputs, list(kernels))
    base = plain.seconds["kernel"]
    ratios = [{name: each.seconds["kernel"][name] / base[name] for name in base} for each in checked]
    print("| Kernel | Scalar path, ms | `memory`, times | `all`, times |\n|---|---:|---:|---:|")
    for name, seconds in base.items():
        print(f"| {name} | {seconds * 1e3:.1f} | " + " | ".join(f"{ratio[name]:.1f}" for ratio in ratios) + " |")
    print("| Geometric mean | | " + " | ".join(f"{geometric_mean(ratio.values()):.1f}" for ratio in ratios) + " |")
    return 1 if any(each.disagreements for each in checked) else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
