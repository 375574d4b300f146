"""The shapes that benchmarks/kernels.py times: each module here has a list called TABLES."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Onnx:
    """One operator for onnxruntime-webgpu. `inputs` are shapes; `constants` follow them as int64."""

    operator: str
    inputs: list[list[int]]
    attrs: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"
    constants: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class Copy:
    """A plain vec4 copy of this many bytes."""

    size: int


@dataclass(frozen=True)
class Shape:
    label: str
    case: dict[str, Any]  # as in a kernel file, with no name
    peers: dict[str, Onnx | Copy]  # by column
    fresh: bool = False  # chosen after the kernel was tuned


@dataclass(frozen=True)
class Table:
    kernel: str
    shapes: list[Shape]
