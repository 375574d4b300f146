"""A batched, broadcasting matrix product: summed in float32, and rounded once to bfloat16."""

from typing import Any

import numpy as np


def dense_batch(inputs: dict[str, np.ndarray], attrs: dict[str, Any]) -> dict[str, np.ndarray]:
    a, b = (np.ascontiguousarray(inputs[name], np.float32) for name in "ab")
    with np.errstate(over="ignore", invalid="ignore"):
        sums = a @ b + np.float32(0)  # a sum starts from +0, so it is never -0
    return {"y": sums.astype(inputs["a"].dtype)}
