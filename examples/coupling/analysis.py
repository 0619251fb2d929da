"""analysis.py STEPS: follows the particles from their first version, whenever it is started."""

import sys

import numpy as np
import spillway_staging

GRID = np.s_[0:96, 0:120]

with spillway_staging.attach("analysis") as staging:
    expected = (np.outer(np.arange(96), np.arange(120)) % 17).astype(np.float64)
    for step in staging.subscribe("particles", GRID, timeout=120):
        particles = staging.view("particles", step, GRID)
        if not np.array_equal(particles, expected):
            sys.exit(f"step {step} is wrong")
        print(f"step {step}: mean {particles.mean():.4f}, spread {particles.std():.4f}")
        if step == int(sys.argv[1]):
            break
        field = (expected + np.roll(expected, -1, axis=1)) / 2
        expected = (field + np.roll(field, 1, axis=0)) / 2
