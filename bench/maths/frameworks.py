#!/usr/bin/env python3
"""PyTorch, cuBLAS and llama.cpp on the CPU device, beside their own CPU paths: frameworks.py BUILD TOOLS."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROUNDS = 3
SIZES = ("512", "1024", "2048")
OFFLOADED, OWN_PATH = ("-ngl", "99"), ("-ngl", "0", "-dev", "none")


def row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.4g} | {theirs:.4g} | {ours / theirs:.2f} |", flush=True)


def main(build: Path, tools: Path, cache: str) -> None:
    def run(*command: str | Path) -> Any:
        launcher: list[str | Path] = [build / "bin/zluda", "run", "--backend", "cpu", "--"]
        environment = os.environ | {"CUDA_CACHE_PATH": cache}
        result = subprocess.run([*launcher, *command], env=environment, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stderr)
        return json.loads(result.stdout)

    def measure(*arguments: str | Path) -> Any:
        return run(tools / "pytorch/bin/python", "-B", Path(__file__).with_name("measure.py"), *arguments)

    def in_turns(*sides: tuple[str | Path, ...]) -> list[dict[str, float]]:
        """Medians for each side. They take turns, so that a slow spell of the machine does not fall on one alone."""
        rounds = [[measure(*side) for side in sides] for _ in range(ROUNDS)]
        return [{key: statistics.median(r[key] for r in runs) for key in runs[0]} for runs in zip(*rounds, strict=True)]

    print("| Measure | CPU device | Own CPU path | Ratio |\n|---|---|---|---|")
    for batch in ("1", "8"):
        cold = measure("resnet", "cuda", batch)
        warm, own = in_turns(("resnet", "cuda", batch), ("resnet", "cpu", batch))
        if batch == "1":
            row("ResNet-18, seconds to the first result, empty cache", cold["first"], own["first"])
            row("ResNet-18, seconds to the first result, warm cache", warm["first"], own["first"])
        row(f"ResNet-18, batch {batch}, ms", warm["steady"] * 1e3, own["steady"] * 1e3)
        row(f"ResNet-18, batch {batch}, peak MB", warm["megabytes"], own["megabytes"])

    openblas = build / "lib/zluda/openblas/libscipy_openblas.so"
    ours, theirs = in_turns(("sgemm", "cublas", *SIZES), ("sgemm", openblas, *SIZES))
    for size in SIZES:
        row(f"cublasSgemm of order {size}, ms", ours[size] * 1e3, theirs[size] * 1e3)

    def llama(*options: str) -> Any:
        model, threads = tools / "smollm2-Q4_K_M.gguf", str(len(os.sched_getaffinity(0)))
        return run(tools / "pytorch/bin/llama-bench", "-m", model, "-t", threads, "-o", "json", *options)

    def seconds_to_first_token(*options: str) -> float:
        start = time.perf_counter()
        llama("-p", "0", "-n", "1", "-r", "1", "--no-warmup", *options)
        return time.perf_counter() - start

    def tokens_per_second(*options: str) -> list[float]:
        return [max(result["samples_ts"]) for result in llama("-p", "64", "-n", "16", "-r", "3", *options)]

    usual = seconds_to_first_token(*OWN_PATH)
    for state in ("empty", "warm"):
        row(f"llama.cpp Q4_K_M, seconds to the first token, {state} cache", seconds_to_first_token(*OFFLOADED), usual)
    rates = zip(tokens_per_second(*OFFLOADED), tokens_per_second(*OWN_PATH), strict=True)
    for name, pair in zip(("prompt", "generation"), rates, strict=True):
        row(f"llama.cpp Q4_K_M, {name}, tokens per second", *pair)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), folder)
