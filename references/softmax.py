"""ONNX Softmax, in float64."""

from typing import Any

import numpy as np


def softmax(inputs: dict[str, np.ndarray], attrs: dict[str, Any]) -> dict[str, np.ndarray]:
    x = inputs["input"].astype(np.float64)
    powers = np.exp(x - x.max(attrs["axis"], keepdims=True, initial=-np.inf))
    return {"output": powers / powers.sum(attrs["axis"], keepdims=True)}
