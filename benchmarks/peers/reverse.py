"""reverse_sequence on its cases of about 32 MiB, against a copy."""

import math

from peers import Copy, Shape, Table


def _shape(shape: list[int], batch: int, dtype: str = "float32", *, fresh: bool = False) -> Shape:
    steps = shape[1 - batch]
    lengths = {"shape": [shape[batch]], "data": {"kind": "cycle", "values": [steps, steps // 2, steps - 1, steps // 3]}}
    case = {
        "attrs": {"batch_axis": batch, "time_axis": 1 - batch},
        "inputs": {"input": {"dtype": dtype, "shape": shape}, "sequence_lens": lengths},
    }
    size = math.prod(shape) * (2 if dtype == "float16" else 4)
    return Shape(f"{dtype} {shape}, batch axis {batch}", case, {"copy": Copy(size)}, fresh)


TABLES = [
    Table(
        "reverse_sequence",
        [
            _shape([4, 2048, 1022], 0),
            _shape([4, 2048, 1023], 0),
            _shape([4, 2048, 1025], 0),
            _shape([2048, 4, 1022], 1),
            _shape([2048, 4, 1023], 1),
            _shape([2048, 4, 1025], 1),
            _shape([64, 256, 512], 0),
            _shape([8, 2048, 1023], 0, "float16"),
        ],
    )
]
