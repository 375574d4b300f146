"""Whatever a shader does with an element past the end, it fails; and with one in bounds, it does not."""

import json
import random

import pytest

BODIES = [
    "y[i] = x[i] + x[j];",
    "y[i] = min(x[i], x[j]);",
    "y[i] = max(x[i], x[j]);",
    "y[i] = min(abs(x[i]), abs(x[j]));",
    "y[i] = x[j] * x[j];",
    "y[i] = T(x[j] < x[i]); return;",
    "let p = &x; y[i] = min(x[i], (*p)[j]);",
    "y[i] = T(bitcast<u32>(x[j]) & 1u);",
    "y[i] = T(x[j] > T(1) && x[j] < T(100));",
    "y[j] = x[i];",
    "y[j] += x[i];",
    "y[j] = min(y[j], x[i]);",
    "y[j] = T(1) - y[j];",
]
KERNEL = """
inputs: {x: {dtype: E}}
outputs: {y: {dtype: E, shape: shapes.x, init: zero}}
typeConstraints: {E: [float32, int32, uint32]}
attributes: {body: {}, last: {}}
variants:
  - passes: [{shader: k.wgsl.jinja, bindings: [x, y], dispatch: {threads: numel(shapes.x), workgroupSize: 64}}]
"""
SHADER = """
{{ env.wgsl.resourceDeclarations }}
alias T = {{ E }};
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let i = id.x;
  if (i >= arrayLength(&x)) { return; }
  let j = select(i, u32({{ attrs.last }}), i + 1u == arrayLength(&x));
  {{ attrs.body }}
}
"""


@pytest.mark.parametrize("seed", [1, 2])
def test_just_the_cases_that_stray_fail(sandbox, seed):
    draw, cases, straying = random.Random(seed), [], set()
    for body in BODIES:
        for dtype in ("float32", "int32", "uint32"):
            size, past = draw.choice([1, 7, 64, 90_001]), draw.choice([0, 0, 1, 2, 17, 10**6])
            data = {"dtype": dtype, "shape": [size], "dist": "randint", "min": 2, "max": 99}
            name = f"{body} {dtype} {size} {past}"
            cases.append({"name": name, "attrs": {"body": body, "last": size - 1 + past}, "inputs": {"x": data}})
            straying |= {name} if past else set()
    sandbox.write({"variants/k.yaml": f"{KERNEL}cases: {json.dumps(cases)}", "templates/k.wgsl.jinja": SHADER})
    ran = sandbox.fails("update-golden")
    assert ran.kinds == {"out-of-bounds"} and {finding["case"] for finding in ran.findings} == straying
