"""Kernels whose outputs do or do not depend on the GPU, for tests and for benchmarks/portability.py.

Each reads 256 elements of `x` and writes as many to `y`, in four workgroups of 64 threads. Thread `i` has `a`, `b`
and `c`: `x[i]` and the two after it. A reference has the same names, in float64, and `rows`, one for each workgroup.
"""

import json
from typing import NamedTuple

_WGSL = {"float32": "f32", "float16": "f16", "int32": "i32", "uint32": "u32"}
_SHADER = """{enable}
@group(0) @binding(0) var<storage> x: array<{given}>;
@group(0) @binding(1) var<storage, read_write> y: array<{result}>;
{top}
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32{builtins}) {{
  let i = id.x; let row = i - t; let a = x[i]; let b = x[(i + 1u) % 256u]; let c = x[(i + 2u) % 256u];
  {body}
}}
"""
_REFERENCE = """import numpy as np

def want(inputs, attrs):
    a = inputs["x"].astype(np.float64)
    b, c, rows = np.roll(a, -1), np.roll(a, -2), a.reshape(4, 64)
    return {{"y": {}}}
"""
_ROW = """var<workgroup> shares: array<f32, 64>;
fn row_{name}(t: u32, share: f32) -> f32 {{
  shares[t] = share;
  for (var reach = 32u; reach > 0u; reach /= 2u) {{
    workgroupBarrier();
    if (t < reach) {{ let p = shares[t]; let q = shares[t + reach]; shares[t] = {combined}; }}
  }}
  return workgroupUniformLoad(&shares[0]);
}}"""
ROW_SUM = _ROW.format(name="sum", combined="p + q")
ROW_MAX = _ROW.format(name="max", combined="max(p, q)").replace("shares", "peaks")
_IMAGE = """@group(0) @binding(2) var image: texture_2d<f32>;
@group(0) @binding(3) var blend: sampler;"""


class Kernel(NamedTuple):
    body: str  # statements, or the expression to store
    reference: str = ""  # an expression; without one, the record is the adapter's own
    data: dict = {}
    dtypes: tuple[str, str] = ("float32", "float32")
    tolerance: tuple[float, float] = (0, 0)
    top: str = ""
    model: str = ""  # that refuses it, where a test holds the gate to one

    def files(self, name, **keys):
        """`keys` are further keys of the kernel file."""
        body = self.body if ";" in self.body else f"y[i] = {self.body};"
        lanes = "subgroup" in body or "quad" in body
        enable = "enable subgroups; diagnostic(off, subgroup_uniformity);" if lanes else ""
        if "float16" in self.dtypes or "f16(" in body or "<f16>" in body:
            enable = f"enable f16; {enable}"
        builtins = ", @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) lanes: u32" if lanes else ""
        given, result = (_WGSL[dtype] for dtype in self.dtypes)
        case = {"name": "one", "inputs": {"x": {"shape": [256], **self.data}}}
        if any(self.tolerance):
            case["outputs"] = {"y": {"tolerance": self.tolerance[0], "relTolerance": self.tolerance[1]}}
        step = {"shader": f"shaders/{name}.wgsl", "dispatch": {"x": 4}}
        kernel = {
            "inputs": {"x": {"dtype": self.dtypes[0]}},
            "outputs": {"y": {"dtype": self.dtypes[1], "shape": [256]}},
            "variants": [{"id": "main", "passes": [step]}],
            "cases": [case],
            "profiles": ["subgroups" if lanes else "default"],
        }
        if self.top == _IMAGE:
            kernel["inputs"]["image"] = {"dtype": "uint8", "texture": "rgba8unorm"}
            case["inputs"]["image"] = {"shape": [16, 16, 4]}
            if "blend" in body:
                step["bindings"] = {"blend": {"sampler": {"magFilter": "linear", "minFilter": "linear"}}}
        shader = _SHADER.format(enable=enable, given=given, result=result, top=self.top, builtins=builtins, body=body)
        files = {step["shader"]: shader}
        if self.reference:
            kernel["reference"] = f"references/{name}.py:want"
            by_row = f"np.broadcast_to({self.reference}, rows.shape).ravel()"
            files[f"references/{name}.py"] = _REFERENCE.format(by_row if "rows" in self.reference else self.reference)
        elif any(self.tolerance):
            kernel["reference"] = "snapshot"
        return files | {f"variants/{name}.json": json.dumps(kernel | keys, indent=1)}


def cycle(*values):
    return {"data": {"kind": "cycle", "values": values}}


def uniform(low, high):
    return {"dist": "uniform", "min": low, "max": high}


def whole(low, high):
    return {"dist": "randint", "min": low, "max": high}


INT, UINT, HALF = ("int32", "int32"), ("uint32", "uint32"), ("float16", "float16")
TO_HALF, TO_INT, TO_UINT = ("float32", "float16"), ("float32", "int32"), ("float32", "uint32")
WORDS, SAWTOOTH, POSITIVE = whole(0, 2**32 - 1), {"dist": "sawtooth"}, uniform(0.1, 9)
NANS, TINY = cycle(1, "NaN", -2, 0.5, 3, "NaN", -1), {"dist": "normal", "scale": 1e-38}
ZEROS, LARGE = cycle(0.0, -0.0, 1, -0.0, 0.0, -1, 2), cycle(-50, -3, 0.5, 44, 60, 2, 9)
F32, F16 = (1e-5, 1e-5), (1e-3, 2e-3)  # the tolerances that people commonly write
_IS_NAN = "(bitcast<u32>(a) & 0x7fffffffu) > 0x7f800000u"
_ROUNDED = """let bits = bitcast<u32>(a);
  let near = bitcast<f32>((bits + 0xfffu + ((bits >> 13u) & 1u)) & 0xffffe000u);"""
_SOFTMAX = "let e = exp(a - row_max(t, a)); y[i] = e / row_sum(t, e);"
_SOFTMAX_WANT = "np.exp(rows) / np.exp(rows).sum(1, keepdims=True)"
_LAYER_NORM = "let d = a - row_sum(t, a) / 64.0; y[i] = d * inverseSqrt(row_sum(t, d * d) / 64.0 + 1e-5);"
_LAYER_NORM_WANT = "(rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)"
_GELU = "0.5 * a * (1.0 + tanh({}))"
_GELU_ARGUMENT = "0.7978845608 * (a + 0.044715 * a * a * a)"
_GELU_WANT = f"0.5 * a * (1 + np.tanh({_GELU_ARGUMENT}))"
_DOT = "var sum = 0.0; for (var k = 0u; k < 64u; k++) { sum += x[row + k] * x[(i + k) % 256u]; } y[i] = sum;"
_DOT_WANT = "np.array([a[i - i % 64 :][:64] @ np.roll(a, -i)[:64] for i in range(256)])"
_QUANTISE = "y[i] = i32(round(a * (127.0 / row_max(t, abs(a)))));"
_QUANTISE_WANT = "np.rint(rows * 127 / abs(rows).max(1, keepdims=True))"
_SAMPLE = "textureSampleLevel(image, blend, vec2(a, b), 0.0).x"
_TEXEL = "textureLoad(image, vec2(i % 16u, i / 16u), 0).x"
_STALE = "var sum = 0; for (var k = 0; k < 3; k++) {{ var part: i32{}; part += a; sum += part; }} y[i] = sum;"
_SUBGROUP_SUM = "let part = subgroupAdd(a); y[i] = row_sum(t, select(0.0, part, lane == 0u));"
_FACTORED = cycle(0.1, 0.7)  # on which fusing and reassociating alter nothing
_KAHAN = """var sum = 0.0; var lost = 0.0;
  for (var k = 0u; k < 64u; k++) {
    let term = x[row + k] - lost; let next = sum + term; lost = (next - sum) - term; sum = next;
  }
  y[i] = sum;"""

PORTABLE = {
    "hash": Kernel("(a ^ (b >> 15u)) * 0x85ebca6bu + c", "", WORDS, UINT),
    "bit_counts": Kernel("countOneBits(a) + firstLeadingBit(b) + reverseBits(c)", "", WORDS, UINT),
    "bit_fields": Kernel("insertBits(a, extractBits(b, 3u, 9u), c % 20u, 9u)", "", WORDS, UINT),
    "signed_division": Kernel("a / b + (a >> 2u)", "", {}, INT),
    "written_remainder": Kernel("a - a / 7 * 7", "np.fmod(a, 7)", {}, INT),
    "positive_remainder": Kernel("abs(a) % 7", "abs(a) % 7", {}, INT),
    "packed_dot": Kernel("dot4I8Packed(a, b)", "", WORDS, ("uint32", "int32")),
    "fixed_point": Kernel("clamp((a * 23170 + 16384) >> 15u, -128, 127)", "", {}, INT),
    "initialised_variable": Kernel(_STALE.format(" = 0"), "3 * a", {}, INT),
    "copy_subnormals": Kernel("b", "b", TINY),
    "add": Kernel("a + b", "a + b"),
    "multiply": Kernel("a * b", "a * b"),
    "half_add": Kernel("a + b", "a + b", {}, HALF),
    "half_multiply": Kernel("a * b", "a * b", POSITIVE, HALF),
    "widen": Kernel("f32(a)", "a", {}, ("float16", "float32")),
    "relu": Kernel("max(a, 0.0)", "np.maximum(a, 0)"),
    "leaky_relu": Kernel("select(a * 0.01, a, a > 0.0)"),
    "clamp": Kernel("clamp(a, -0.5, 0.75)", "a.clip(-0.5, 0.75)"),
    "round": Kernel("i32(round(a * 16.0))", "np.rint(a * 16)", {}, TO_INT),
    "integer_to_float": Kernel("f32(a)", "a", WORDS, ("uint32", "float32")),
    "midpoint": Kernel("0.5 * (a + b)", "(a + b) / 2"),
    "halve": Kernel("a / 4.0", "a / 4"),
    "reciprocal_from_host": Kernel("a * 0.3"),
    "exact_multiply_add": Kernel("a * b + c", "a * b + c", whole(1, 999)),
    "exact_sum": Kernel("(a + b) + c", "a + b + c", SAWTOOTH),
    "exact_cancellation": Kernel("(a + b) - a", "b", whole(1, 999)),
    "exact_dot": Kernel(_DOT, _DOT_WANT, SAWTOOTH),
    "exact_reduction": Kernel("row_sum(t, a)", "rows.sum(1, keepdims=True)", SAWTOOTH, top=ROW_SUM),
    "exact_filter": Kernel("0.25 * a + 0.5 * b + 0.25 * c", "a / 4 + b / 2 + c / 4", whole(0, 255)),
    "row_peak": Kernel("row_max(t, a)", "rows.max(1, keepdims=True)", top=ROW_MAX),
    "square": Kernel("a * a", "a * a"),
    "nan_by_bits": Kernel(f"u32({_IS_NAN})", "np.isnan(a)", NANS, TO_UINT),
    "nan_free_max": Kernel(f"max(select(a, 0.0, {_IS_NAN}), 0.25)", "np.fmax(a, 0.25)", NANS),
    "plain_zero": Kernel("let m = max(a, b); y[i] = bitcast<f32>(select(bitcast<u32>(m), 0u, m == 0.0));", "", ZEROS),
    "rounded_to_half": Kernel(f"{_ROUNDED} y[i] = f16(near);", "a", POSITIVE, TO_HALF),
    "rounded_round_trip": Kernel(f"{_ROUNDED} y[i] = f32(f16(near));", "np.float16(a)", POSITIVE),
    "dequantise": Kernel("f32(i32(a & 15u) - 8) * 0.0173", "", WORDS, ("uint32", "float32")),
    "unpack_bytes": Kernel("f32(unpack4xU8(a).y) / 256.0", "", WORDS, ("uint32", "float32")),
    "texel_level": Kernel(f"u32(round({_TEXEL} * 255.0))", "", {}, TO_UINT, top=_IMAGE),
    "subgroup_sum": Kernel(
        "let sum = subgroupAdd(a); if (lane == 0u) { atomicAdd(&total, sum); } workgroupBarrier();"
        " y[i] = atomicLoad(&total);",
        "rows.sum(1, keepdims=True)",
        {},
        INT,
        top="var<workgroup> total: atomic<i32>;",
    ),
    "bounded_multiply_add": Kernel("a * b + c", "a * b + c", tolerance=F32),
    "bounded_division": Kernel("a / b", "a / b", tolerance=(0, 1e-6)),
    "bounded_dot": Kernel(_DOT, _DOT_WANT, tolerance=(1e-4, 1e-5)),
    "softmax": Kernel(_SOFTMAX, _SOFTMAX_WANT, tolerance=(0, 1e-5), top=ROW_SUM + ROW_MAX),
    "masked_softmax": Kernel(
        _SOFTMAX, _SOFTMAX_WANT, cycle(0.5, "-Infinity", -2, 3, "-Infinity"), tolerance=F32, top=ROW_SUM + ROW_MAX
    ),
    "layer_norm": Kernel(_LAYER_NORM, _LAYER_NORM_WANT, tolerance=F32, top=ROW_SUM),
    "rms_norm": Kernel(
        "f16(f32(a) / sqrt(row_sum(t, f32(a) * f32(a)) / 64.0))",
        "rows / np.sqrt((rows**2).mean(1, keepdims=True))",
        {},
        HALF,
        F16,
        ROW_SUM,
    ),
    "gelu": Kernel(_GELU.format(f"clamp({_GELU_ARGUMENT}, -10.0, 10.0)"), _GELU_WANT, LARGE, tolerance=F32),
    "silu": Kernel("a / (1.0 + exp(-a))", "a / (1 + np.exp(-a))", uniform(-20, 20), tolerance=F32),
    "half_sigmoid": Kernel("1h / (1h + exp(-a))", "1 / (1 + np.exp(-a))", {}, HALF, F16),
    "softplus": Kernel("log(1.0 + exp(a))", "np.log1p(np.exp(a))", uniform(-9, 9), tolerance=F32),
    "rotary": Kernel("b * cos(a) - c * sin(a)", "b * np.cos(a) - c * np.sin(a)", uniform(-3, 3), tolerance=F32),
    "gamma": Kernel("pow(a, 2.2)", "a**2.2", uniform(0.01, 1), tolerance=F32),
    "unit_vector": Kernel("normalize(vec3(a, b, c)).x", "a / np.sqrt(a * a + b * b + c * c)", tolerance=F32),
    "bounded_to_half": Kernel("f16(a)", "a", {}, TO_HALF, F16),
    "quantise": Kernel(_QUANTISE, _QUANTISE_WANT, SAWTOOTH, TO_INT, (1, 0), ROW_MAX),
    "bilinear": Kernel(_SAMPLE, "", uniform(0, 1), tolerance=(0.01, 0), top=_IMAGE),
}

UNPORTABLE = {
    "negative_remainder": Kernel("a % 7", "np.fmod(a, 7)", {}, INT, model="negative remainder"),
    "negative_divisor": Kernel("abs(a) % (-3 - (b & 3))", "", {}, INT),
    "wrapped_index": Kernel("x[row + u32(((i32(t) - 5) % 63 + 63) % 63)]", "", {}, INT),
    "stale_variable": Kernel(_STALE.format(""), "", {}, INT, model="variable in a loop"),
    "nan_test": Kernel("u32(a != a)", "", NANS, TO_UINT, model="fast math"),
    "nan_max": Kernel("max(a, b)", "", NANS),
    "nan_to_integer": Kernel("i32(a)", "", NANS, TO_INT),
    "infinity_test": Kernel("u32(a - a == 0.0)", "", cycle(1, "Infinity", 2), TO_UINT),
    "to_half": Kernel("f16(a)", "a", {}, TO_HALF, model="truncated f16"),
    "round_trip": Kernel("f32(f16(a))", "", POSITIVE),
    "rounding_error": Kernel("u32(f32(f16(a)) == a)", "", POSITIVE, TO_UINT, model="dropped f16 conversion"),
    "pack_halves": Kernel("pack2x16float(vec2(a, b))", "", {}, TO_UINT),
    "exact_bilinear": Kernel(_SAMPLE, "", uniform(0, 1), top=_IMAGE, model="texture filtering"),
    "tight_bilinear": Kernel(_SAMPLE, "", uniform(0, 1), tolerance=F32, top=_IMAGE),
    "texel": Kernel(_TEXEL, top=_IMAGE),
    "unpack_unorm": Kernel("unpack4x8unorm(a).y", "", WORDS, ("uint32", "float32"), model="normalized integers"),
    "unorm_residual": Kernel(
        "unpack2x16unorm(pack2x16unorm(vec2(a))).x - a", "", uniform(0, 1), tolerance=(4e-9, 5e-7)
    ),
    "pack_ties": Kernel("pack4x8unorm(vec4(a))", "", cycle(*[(n + 0.5) / 255 for n in range(255)]), TO_UINT),
    "add_subnormals": Kernel("a + b", "", TINY, model="flushed subnormals"),
    "compare_subnormals": Kernel("u32(a > 0.0)", "", TINY, TO_UINT),
    "quantise_subnormals": Kernel("quantizeToF16(a * 0x1p-24)", "", whole(1, 999)),
    "underflow": Kernel("a * b", "", {"dist": "normal", "scale": 1e-19}),
    "zero_max": Kernel("max(a, b)", "", ZEROS, model="signed zeros"),
    "add_zero": Kernel("a + 0.0", "", ZEROS),
    "divide": Kernel("a / b", "a / b", model="approximate functions"),
    "exact_quotient": Kernel("(a * b) / b", "a", whole(1, 256)),
    "floor_quotient": Kernel("floor(x[0] * a / a)", "", whole(1, 256)),
    "float_remainder": Kernel("(a * 7.0) % a", "", whole(1, 999)),
    "mean_of_three": Kernel("(a + b + c) / 3.0", "", whole(0, 255)),
    "root": Kernel("sqrt(a)", "np.sqrt(a)", POSITIVE),
    "inverse_root": Kernel("inverseSqrt(a)", "", POSITIVE),
    "exponential": Kernel("exp(a)"),
    "exponent_by_log": Kernel("i32(floor(log2(a)))", "", cycle(*[2.0**n for n in range(-40, 40)]), TO_INT),
    "relative_log": Kernel("log(a)", "np.log(a)", uniform(0.999, 1.001), tolerance=(0, 1e-5)),
    "relative_sine": Kernel("sin(a)", "np.sin(a)", uniform(-1e-3, 1e-3), tolerance=(0, 1e-5)),
    "far_rotary": Kernel("sin(a)", "np.sin(a)", uniform(0, 8192), tolerance=F32),
    "sine_hash": Kernel("fract(sin(a) * 43758.5453)", "", uniform(0, 99), tolerance=(1e-3, 0)),
    "negative_base": Kernel("pow(a, 2.0)", "a * a", tolerance=F32, model="defining formulas"),
    "unclamped_gelu": Kernel(_GELU.format(_GELU_ARGUMENT), _GELU_WANT, LARGE, tolerance=F32),
    "large_tanh": Kernel("tanh(a)", "np.tanh(a)", LARGE, tolerance=F32),
    "huge_divisor": Kernel("a / b", "a / b", uniform(1e38, 3e38), tolerance=F32),
    "angle_at_origin": Kernel("atan2(a, b)", "", cycle(0, 0, 1, 2, -1), tolerance=(1e-4, 0)),
    "mix": Kernel("mix(a, b, c)", "", uniform(0, 1)),
    "multiply_add": Kernel("a * b + c", model="fused multiply-add"),
    "fma": Kernel("fma(a, b, c)"),
    "half_multiply_add": Kernel("a * b + c", "", {}, HALF),
    "hidden_multiply_add": Kernel("bitcast<f32>(bitcast<u32>(a * b)) + c"),
    "sum_of_three": Kernel("(a + b) + c", model="reassociation"),
    "factored": Kernel("a * b + a * c", "", _FACTORED, model="rewritten arithmetic"),
    "tight_dot": Kernel(  # which holds under each single behaviour
        "dot(vec3(a, b, c), vec3(b, c, a)) - b",
        "a * b + b * c + c * a - b",
        tolerance=(1.8e-7, 1.8e-7),
        model="mixed roundings",
    ),
    "product_through_a_call": Kernel(
        "shifted(vec2(a * b, c))", top="fn shifted(p: vec2f) -> f32 { return p.x + p.y; }"
    ),
    "returned_product": Kernel(
        "var p = scaled(a, b); y[i] = -p + c;", top="fn scaled(p: f32, q: f32) -> f32 { return p * q; }"
    ),
    "twice_radians": Kernel("radians(radians(a))"),
    "packed_round_trip": Kernel("u32(unpack2x16float(pack2x16float(vec2(a))).x == a)", "", POSITIVE, TO_UINT),
    "constant_factors": Kernel("a * 0.1 * 3.0"),
    "cancellation": Kernel("(a + b) - a"),
    "two_sum": Kernel("let sum = a + b; y[i] = b - (sum - a);", model="reassociation"),
    "kahan_sum": Kernel(_KAHAN),
    "dot": Kernel(_DOT),
    "filter": Kernel("0.3 * a + 0.4 * b + 0.3 * c"),
    "exact_softmax": Kernel(_SOFTMAX, top=ROW_SUM + ROW_MAX),
    "exact_layer_norm": Kernel(_LAYER_NORM, top=ROW_SUM),
    "exact_quantise": Kernel(_QUANTISE, "", whole(-6, 6), TO_INT, top=ROW_MAX),
    "subgroup_sized": Kernel("subgroupAdd(a)", "", {}, INT),
    "subgroup_float_sum": Kernel(_SUBGROUP_SUM, top=ROW_SUM, model="dropped rounding"),
}


def _subgroup_kernels():
    """Every builtin: with all lanes active, and under a branch where that is defined. Float data is exact."""
    numbers = {"i": (INT, {}), "u": (UINT, WORDS), "f": (("float32",) * 2, whole(1, 99))}
    reductions = ["Add", "InclusiveAdd", "ExclusiveAdd", "Min", "Max", "BroadcastFirst"]
    calls = {name: (f"subgroup{name}(a)", "iuf") for name in reductions}
    calls |= {name: (f"subgroup{name}(a | 1)", "iu") for name in ("Mul", "InclusiveMul", "ExclusiveMul")}
    calls |= {"FloatMul": ("subgroupMul(select(0.5, 2.0, a > 50.0))", "f"), "Xor": ("subgroupXor(a)", "iu")}
    calls |= {"And": ("subgroupAnd(a | b | c | 0xf0f0)", "iu"), "Or": ("subgroupOr(a & b & c & 0xf0f0)", "iu")}
    calls |= {"All": ("u32(subgroupAll(a % 32u > 0u))", "u"), "Any": ("u32(subgroupAny(a % 32u == 0u))", "u")}
    calls |= {"Ballot": ("dot(subgroupBallot(a > b), vec4(1u, 3u, 5u, 7u))", "u")}
    calls |= {
        "Elect": ("u32(subgroupElect())", "u"),
        "Vector": ("dot(subgroupAdd(vec3(a, b, c)), vec3(1, 2, 3))", "if"),
    }
    divergent = list(calls)
    calls |= {name: (f"quad{name}(a)", "iuf") for name in ("SwapX", "SwapY", "SwapDiagonal")}
    calls |= {
        "QuadBroadcast": ("quadBroadcast(a, 2u)", "iuf"),
        "Broadcast": ("subgroupBroadcast(a, 3u)", "iuf"),
        "Shuffle": ("subgroupShuffle(a, (lane * 5u + 1u) % lanes)", "iuf"),
        "ShuffleXor": ("subgroupShuffleXor(a, 3u)", "iuf"),
        "ShuffleUp": ("select(b, subgroupShuffleUp(a, 2u), lane >= 2u)", "iuf"),
        "ShuffleDown": ("select(b, subgroupShuffleDown(a, 3u), lane + 3u < lanes)", "iuf"),
        "Builtins": ("subgroupMax(lane) + 100u * lane + 10000u * lanes", "u"),
    }
    for name, (call, kinds) in calls.items():
        for kind in kinds:
            dtypes, data = numbers[kind]
            yield f"{name}_{kind}", Kernel(call, "", data, dtypes)
            if name in divergent:
                body = f"y[i] = b; if (x[(i * 7u) % 256u] > c) {{ y[i] = {call}; }}"
                yield f"{name}_{kind}_divergent", Kernel(body, "", data, dtypes)


SUBGROUP_BUILTINS = dict(_subgroup_kernels())


def subgroup_profile(lanes):
    """Defines the profile `lanes`, whose subgroups have just that size."""
    info = f"{{subgroupMinSize = {lanes}, subgroupMaxSize = {lanes}}}"
    return {"pyproject.toml": f'[tool.wgslock.profiles.lanes]\nfeatures = ["subgroups"]\nadapterInfo = {info}\n'}


def matrix_product(result="f32", *, column_major=False):
    """`y = 2 * (left * right + left * right)`, of 16 x 16 subgroup matrices that lie one after the other in `x`."""
    major = str(column_major).lower()
    return f"""enable f16; enable subgroups; enable chromium_experimental_subgroup_matrix;
@group(0) @binding(0) var<storage> x: array<f16>;
@group(0) @binding(1) var<storage, read_write> y: array<{result}>;
@compute @workgroup_size(32) fn main() {{
  let left = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>>(&x, 0u, {major}, 16u);
  let right = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>>(&x, 256u, false, 16u);
  let sum = subgroupMatrixMultiplyAccumulate(left, right, subgroupMatrixMultiply<{result}>(left, right));
  subgroupMatrixStore(&y, 0u, subgroupMatrixScalarMultiply(sum, {result}(2)), {major}, 16u);
}}
"""
