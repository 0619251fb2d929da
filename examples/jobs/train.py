"""Usage: train.py DIRECTORY STEPS

Fits a linear model for that many more steps, from the newest DIRECTORY/checkpoint-N on.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FEATURES = 4096
STEPS_PER_CHECKPOINT = 10


def save(directory: Path, step: int, weights: NDArray[np.float64]) -> None:
    """The checkpoint takes its name once it is whole."""
    unfinished = directory / f"tmp-checkpoint-{step}"
    unfinished.mkdir(exist_ok=True)
    np.save(unfinished / "weights.npy", weights)
    unfinished.rename(directory / f"checkpoint-{step}")


def train(directory: Path, steps: int) -> None:
    saved = [int(path.name.split("-")[1]) for path in directory.glob("checkpoint-*")]
    start = max(saved, default=0)
    truth = np.random.default_rng(0).normal(size=FEATURES)
    weights = np.load(directory / f"checkpoint-{start}/weights.npy") if saved else truth * 0
    print(f"starting after step {start}")
    for step in range(start + 1, start + steps + 1):
        batch = np.random.default_rng(step).normal(size=(256, FEATURES))
        weights -= batch.T @ (batch @ (weights - truth)) / FEATURES
        if step % STEPS_PER_CHECKPOINT == 0:
            save(directory, step, weights)
    np.save(directory / "model.npy", weights)


train(Path(sys.argv[1]), int(sys.argv[2]))
