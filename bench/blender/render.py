"""render.py DEVICE SCENE WIDTH SAMPLES: prints the seconds of a first and of a second render in one process."""

import sys
import tempfile
import time
from pathlib import Path

import blender_scenes as scenes  # type: ignore[import-not-found]  # from tests/apps, which has no types

device, name, width, samples = sys.argv[1:]
start = time.monotonic()
scenes.choose_cuda()
scene = scenes.build(name, int(width), int(samples))
with tempfile.TemporaryDirectory() as folder:
    scenes.render(scene, device, Path(folder, "first.png"))
    middle = time.monotonic()
    scenes.render(scene, device, Path(folder, "second.png"))
print(f"\n{middle - start} {time.monotonic() - middle}")
