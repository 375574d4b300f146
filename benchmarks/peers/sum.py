"""sum_graph, which also makes the mean, against onnxruntime's ReduceSum in the same dtype."""

from peers import Onnx, Shape, Table


def _shape(shape: list[int], axes: list[int], dtype: str = "float32", *, fresh: bool = False) -> Shape:
    case = {
        "attrs": {"axes": axes},
        "inputs": {"x": {"dtype": dtype, "shape": shape, "dist": "randint", "min": -8, "max": 8}},
    }
    peer = Onnx("ReduceSum", [shape], {"keepdims": 0}, dtype, [axes])
    return Shape(f"{dtype} {shape}, axes {axes}", case, {"ReduceSum": peer}, fresh)


TABLES = [
    Table(
        "sum_graph",
        [
            _shape([1, 2048], [1]),
            _shape([32, 1024], [1]),
            _shape([2048, 2048], [1]),
            _shape([2048, 2048], [0]),
            _shape([2048, 2048], [0, 1]),
            _shape([1024, 4, 128], [1]),
            _shape([257, 32768], [0]),
            _shape([2048, 2048], [0], "float16"),
            _shape([1, 50257], [1], fresh=True),
            _shape([197, 768], [1], fresh=True),
            _shape([1536, 1536], [1], fresh=True),
            _shape([1500, 384], [0], fresh=True),
            _shape([8, 256, 56, 56], [2, 3], fresh=True),
            _shape([16, 96, 1024], [0, 2], fresh=True),
            _shape([1024, 1024], [0, 1], fresh=True),
            _shape([1024, 1280], [1], "float16", fresh=True),
        ],
    )
]
