"""ONNX ReverseSequence. A length past the time axis is clamped."""

import numpy as np


def reverse_sequence(inputs, attrs):
    result = inputs["input"].copy()
    source, target = (np.moveaxis(array, attrs["batch_axis"], 0) for array in (inputs["input"], result))
    for entry, length in enumerate(inputs["sequence_lens"]):
        target[entry, :length] = source[entry, :length][::-1]
    return {"y": result}
