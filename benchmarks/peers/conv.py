"""conv_integer and qlinear_conv, against onnxruntime's float Conv: it has no integer one on the GPU."""

from typing import Any, NamedTuple

from peers import Onnx, Shape, Table


class Layer(NamedTuple):
    """A convolution with a square kernel, padded by half of it."""

    x: list[int]
    filters: int
    kernel: int = 1
    stride: int = 1
    group: int = 1


TUNED = [
    Layer([1, 256, 1, 1], 2048),
    Layer([1, 64, 56, 56], 128),
    Layer([1, 1024, 14, 14], 256),
    Layer([1, 256, 2048], 2048),
    Layer([1, 64, 56, 56], 64, kernel=3),
    Layer([1, 512, 7, 7], 512, kernel=3),
    Layer([8, 128, 64, 64], 128, kernel=3),
    Layer([1, 3, 224, 224], 64, kernel=7, stride=2),
    Layer([1, 16, 256, 256], 16, kernel=3),
    Layer([1, 128, 56, 56], 128, kernel=3, group=128),
    Layer([8, 96, 112, 112], 96, kernel=3, stride=2, group=96),
    Layer([1, 3, 112, 112], 32),
]
FRESH = [
    Layer([1, 1280, 1, 1], 1000),
    Layer([1, 192, 28, 28], 32),
    Layer([4, 320, 32, 32], 640),
    Layer([1, 2048, 2048], 2048),
    Layer([1, 256, 56, 56], 512, stride=2),
    Layer([1, 96, 35, 35], 96, kernel=3),
    Layer([2, 256, 40, 40], 512, kernel=3, stride=2),
    Layer([1, 48, 35, 35], 64, kernel=5),
    Layer([1, 3, 640, 640], 16, kernel=3, stride=2),
    Layer([1, 240, 28, 28], 240, kernel=5, group=240),
    Layer([2, 256, 28, 28], 256, kernel=3, group=32),
    Layer([1, 128, 4000], 128, kernel=7),
]


def _scalar(value: float) -> dict[str, Any]:
    return {"shape": [], "data": {"kind": "constant", "value": value}}


def _shape(layer: Layer, *, requantized: bool) -> Shape:
    axes = len(layer.x) - 2
    w = [layer.filters, layer.x[1] // layer.group, *[layer.kernel] * axes]
    attrs = {"group": layer.group, "strides": [layer.stride] * axes, "pads": [layer.kernel // 2] * 2 * axes}
    inputs = {
        "x": {"dtype": "uint8", "shape": layer.x},
        "x_zero_point": {"dtype": "uint8"} | _scalar(125),
        "w": {"dtype": "int8", "shape": w},
        "w_zero_point": {"dtype": "int8"} | _scalar(2),
    }
    if requantized:
        inputs |= {
            "x_scale": _scalar(0.02),
            "w_scale": {"shape": [layer.filters], "dist": "uniform", "min": 0.02, "max": 0.05},
            "y_scale": _scalar(2.0),
            "y_zero_point": {"dtype": "uint8"} | _scalar(120),
            "B": {"shape": [layer.filters]},
        }
    peer = Onnx("Conv", [layer.x, w, *[[layer.filters]] * requantized], attrs)
    extras = [f", {name} {value}" for name, value in (("stride", layer.stride), ("group", layer.group)) if value > 1]
    label = f"{layer.x} by {w}{''.join(extras)}"
    return Shape(label, {"attrs": attrs, "inputs": inputs}, {"f32 Conv": peer}, fresh=layer in FRESH)


TABLES = [
    Table(kernel, [_shape(layer, requantized=kernel == "qlinear_conv") for layer in TUNED + FRESH])
    for kernel in ("conv_integer", "qlinear_conv")
]
