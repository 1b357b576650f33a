"""blender_case.py [SCENE...]: Cycles' CUDA device against its own CPU device, with the same seed."""

import os
import sys
from pathlib import Path

import blender_scenes as scenes

LEAST_PSNR = 35
is_simulated = os.environ["ZLUDA_BACKEND"] != "cpu"
names = sys.argv[1:] or list(scenes.SCENES)[: 1 if is_simulated else None]
print("Device:", scenes.choose_cuda())
results = {}
for name in names:
    scene = scenes.build(name, *((16, 2) if is_simulated else (160, 64)))
    reference = scenes.render(scene, "CPU", Path(f"{name}-cpu.png").resolve())
    picture = scenes.render(scene, "GPU", Path(f"{name}-cuda.png").resolve())
    assert reference.std() > 0.05, "the picture is blank"
    results[name] = scenes.psnr(picture, reference)
    print(f"{name}: {results[name]:.1f} dB", flush=True)
assert min(results.values()) >= LEAST_PSNR, results
