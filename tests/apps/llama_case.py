"""llama.cpp with all layers offloaded, against its own CPU path: llama_case.py MODEL..."""

import re
import subprocess
import sys
from pathlib import Path

TEXT = Path(__file__).parents[2] / "LICENSE-APACHE"


def perplexity(model, *options):
    command = [
        Path(sys.executable).with_name("llama-perplexity"),
        "-m",
        model,
        "-f",
        TEXT,
        "-c",
        "128",
        "--chunks",
        "8",
    ]
    result = subprocess.run(
        [*command, "--no-warmup", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stdout
    assert "none" in options or re.search(r"offloaded (\d+)/\1 layers to GPU", result.stdout), result.stdout
    return float(re.search(r"PPL = ([\d.]+)", result.stdout)[1])


for model in sys.argv[1:]:
    for flash_attention in ("off", "on"):
        # Like with like: with a quantised model, the CPU path itself differs by 1% between its two ways.
        expected = perplexity(model, "--device", "none", "-ngl", "0", "-fa", flash_attention)
        got = perplexity(model, "-ngl", "99", "-fa", flash_attention)
        print(
            f"{Path(model).name}, flash attention {flash_attention}: {got}, and {expected} on the CPU path", flush=True
        )
        assert abs(got / expected - 1) < 0.01
