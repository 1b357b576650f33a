import numpy as np
import warp as wp
from numpy.testing import assert_allclose

STEPS, STEP = 50, 0.01


@wp.kernel
def fall(positions: wp.array(dtype=wp.vec3), velocities: wp.array(dtype=wp.vec3), step: float):
    i = wp.tid()
    velocities[i] = velocities[i] + wp.vec3(0.0, -10.0, 0.0) * step
    positions[i] = positions[i] + velocities[i] * step


start, speed = np.random.default_rng(1).random((2, 500, 3), dtype=np.float32)
with wp.ScopedDevice("cuda:0"):
    positions, velocities = wp.array(start, dtype=wp.vec3), wp.array(speed, dtype=wp.vec3)
    with wp.ScopedCapture() as capture:
        wp.launch(fall, dim=len(start), inputs=[positions, velocities, STEP])
    for _ in range(STEPS):
        wp.capture_launch(capture.graph)
    drop = 10 * STEP**2 * STEPS * (STEPS + 1) / 2
    assert_allclose(positions.numpy(), start + speed * STEP * STEPS - [0, drop, 0], atol=1e-4)
