"""PyTorch's own operator samples in f32, on `cuda` against `cpu`: opinfo_case.py [RESULTS [SAMPLES]].

Each operator's result is added to the file RESULTS, and those that it already holds are not run again. A worker that
crashes, hangs or spoils its context costs only its operator.
"""

import itertools
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

REQUIRED_SHARE, PATIENCE_SECONDS = 0.95, 900

# Their results are random or unset, so only the shapes and types can agree.
UNREPEATABLE = (
    "empty",
    "new_empty",
    "rand",
    "bernoulli",
    "multinomial",
    "normal",
    "uniform",
    "cauchy",
    "exponential",
    "geometric",
    "log_normal",
)


def comparable(name, result):
    """Removes the freedom that an operator's definition leaves."""
    import torch

    if name in ("svd", "linalg.svd", "svd_lowrank", "pca_lowrank"):
        return result[1]
    if name == "linalg.eigh":
        return result[0], result[1].abs()
    if name in ("linalg.eig", "linalg.eigvals"):
        values = result if isinstance(result, torch.Tensor) else result[0]
        return values.real.sort().values, values.imag.sort().values
    return result[0] if name in ("sort", "topk", "mode", "kthvalue") else result


def remove_chance(name, sample):
    """Each device draws random numbers in its own way, so they are given, or dropout is turned off."""
    import torch

    if "fractional_max_pool" in name:
        sample.kwargs["_random_samples"] = torch.rand(*sample.input.shape[:2], int(name[-2])).cuda()
    if name.endswith("multi_head_attention_forward"):
        sample.kwargs["training"] = False
    if "dropout_p" in sample.kwargs:
        sample.kwargs["dropout_p"] = 0.0


def compare(operator, count):
    import torch
    from torch.utils._pytree import tree_map

    def to_cpu(value):
        if isinstance(value, torch.Tensor):
            return value.cpu()
        return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value

    def outline(value):
        return (value.shape, value.dtype) if isinstance(value, torch.Tensor) else value

    # The first samples are mostly scalars or empty, so the largest are taken.
    torch.manual_seed(0)
    samples = list(itertools.islice(operator.sample_inputs("cuda", torch.float32), 12))
    samples.sort(key=lambda sample: -sample.input.numel() if isinstance(sample.input, torch.Tensor) else 0)
    for sample in samples[:count]:
        remove_chance(operator.name, sample)
        given = (sample.input, sample.args, sample.kwargs)
        on_cpu = tree_map(to_cpu, given)
        got, expected = (
            comparable(operator.name, operator(first, *rest, **named)) for first, rest, named in (given, on_cpu)
        )
        torch.cuda.synchronize()
        is_random = any(word in operator.name for word in ("dropout", "rrelu"))
        if is_random or operator.name.startswith(UNREPEATABLE):
            assert tree_map(outline, got) == tree_map(outline, expected), "the shapes or types differ"
        else:
            torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-3, equal_nan=True, check_device=False)


def read(results):
    return dict(map(json.loads, results.read_text().splitlines())) if results.exists() else {}


def work(results, count):
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    def note(name, outcome):
        with results.open("a") as file:
            print(json.dumps([name, outcome]), file=file)

    warnings.simplefilter("ignore")
    done = read(results)
    for operator in op_db:
        if operator.full_name in done or not all(operator.supports_dtype(torch.float32, d) for d in ("cpu", "cuda")):
            continue
        note(operator.full_name, "the process crashed or hung")
        try:
            compare(operator, count)
            note(operator.full_name, "")
        except Exception as error:
            note(operator.full_name, " ".join(f"{type(error).__name__}: {error}".split())[:300])
            torch.cuda.synchronize()


def main(path="opinfo.jsonl", count="2", role="supervisor"):
    results = Path(path)
    if role == "worker":
        return work(results, int(count))
    results.touch()
    while True:
        before = len(read(results))
        worker, started = subprocess.Popen([sys.executable, "-B", __file__, path, count, "worker"]), time.time()
        while worker.poll() is None:
            time.sleep(1)
            if time.time() - max(started, results.stat().st_mtime) > PATIENCE_SECONDS:
                worker.kill()
        if worker.returncode == 0:
            break
        assert len(read(results)) > before, "the worker cannot start"
    outcomes = read(results)
    for name, outcome in outcomes.items():
        if outcome:
            print(f"{name}: {outcome}")
    agreeing = list(outcomes.values()).count("")
    print(f"{agreeing} of {len(outcomes)} operators agree")
    assert agreeing >= REQUIRED_SHARE * len(outcomes)


if __name__ == "__main__":
    main(*sys.argv[1:])
