"""dense_batch in bfloat16, against onnxruntime's MatMul in float32 and float16."""

from peers import Onnx, Shape, Table


def _shape(rows: int, depth: int, columns: int, batch: int = 1, *, fresh: bool = False) -> Shape:
    lead = [batch] if batch > 1 else []
    a, b = [*lead, rows, depth], [*lead, depth, columns]
    whole_numbers = {"dist": "randint", "min": -30, "max": 30}
    case = {"inputs": {"a": {"shape": a} | whole_numbers, "b": {"shape": b} | whole_numbers}}
    peers = {f"MatMul {dtype}": Onnx("MatMul", [a, b], dtype=dtype) for dtype in ("float32", "float16")}
    return Shape(f"{a} x {b}", case, dict(peers), fresh)


TABLES = [
    Table(
        "dense_batch",
        [
            _shape(1, 2048, 2048),
            _shape(16, 1024, 1024),
            _shape(64, 256, 1025, 24),
            _shape(128, 128, 128),
            _shape(512, 512, 512),
            _shape(1024, 1024, 1024),
            _shape(2048, 256, 2048),
            _shape(2048, 2048, 2048),
            _shape(1, 4096, 1024, fresh=True),
            _shape(7, 768, 3072, fresh=True),
            _shape(48, 1536, 640, fresh=True),
            _shape(197, 64, 197, 12, fresh=True),
            _shape(320, 1280, 320, fresh=True),
            _shape(640, 640, 640, fresh=True),
            _shape(1500, 384, 1536, fresh=True),
            _shape(2048, 256, 2048, 6, fresh=True),
        ],
    )
]
