"""Small faulty projects. Each is a sound project and the edits that break it."""

import re
from dataclasses import dataclass

K, S, R, G = "variants/k.yaml", "templates/k.wgsl.jinja", "reference.py", "golden/k.jsonl"


def project(body, result, *, dtype="int32", n=70, top="", port="", case="", kernel="", size=64, passes=None):
    """A kernel `k` from x to y. `result` is the reference's expression, in x."""
    launch = "{shader: k.wgsl.jinja, bindings: [x, y], dispatch: {threads: numel(shapes.x), workgroupSize: %d}}"
    return {
        K: f"""reference: reference.py:want
inputs:
  x: {{dtype: {dtype}}}
outputs:
  y: {{dtype: {dtype}, shape: shapes.x{port}}}
variants:
  - id: main
{passes or f"    passes: [{launch % size}]"}
{kernel}
cases:
  - name: one
    inputs: {{x: {{shape: [{n}]}}}}
    {case}
""",
        S: f"""{{{{ env.wgsl.resourceDeclarations }}}}
const N = {{{{ numel(shapes.x) }}}}u;
{top}
@compute @workgroup_size({size})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {{
  let i = id.x;
  {body}
}}
""",
        R: f"import numpy as np\n\ndef want(inputs, attrs):\n    x = inputs['x']\n    return {{'y': {result}}}\n",
    }


COPY = "if (i < N) { y[i] = x[i]; }"
TWO_PASSES = """    intermediates: [{id: t, dtype: int32, shape: shapes.x}]
    passes:
      - {shader: k.wgsl.jinja, derive: {first: true}, bindings: [x, t], dispatch: {x: 2}}
      - {shader: k.wgsl.jinja, derive: {first: false}, bindings: [t, y], dispatch: {x: 2}}"""
OWN_BINDINGS = "    passes: [{shader: k.wgsl.jinja, constants: {SIZE: 128}, dispatch: {x: 1}}]"
DECLARED = """@group(0) @binding(0) var<storage, read_write> x: array<i32>;
@group(1) @binding(5) var<storage, read_write> y: array<i32>;
override SIZE: u32;"""
PAIRS = """struct Pair { key: u32, weight: f32 }
@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<storage, read_write> t: array<Pair>;
@group(0) @binding(3) var<storage> caps: array<u32>;"""


def declaring(body, result, top="", *, x="array<i32>", y="array<i32>", dtypes=("int32", "int32"), more=""):
    """A project whose shader declares its own bindings. `more` is further keys of its pass."""
    top += f"\n@group(0) @binding(0) var<storage> x: {x};\n@group(0) @binding(1) var<storage, read_write> y: {y};"
    passes = f"    passes: [{{shader: k.wgsl.jinja, dispatch: {{x: 2}}{more}}}]"
    files = project(body, result, dtype=dtypes[0], top=top, passes=passes)
    kernel = files[K].replace(f"y: {{dtype: {dtypes[0]}", f"y: {{dtype: {dtypes[1]}")
    return files | {K: kernel, S: files[S].partition("\n")[2]}


PROJECTS = {
    "copy": project(COPY, "x"),
    "large": project(COPY, "x", n=100_001),
    "bytes": project("if (i < N) { y[i] = (x[i] + 200u) & 255u; }", "x + np.uint8(200)", dtype="uint8"),
    "relu": project("if (i < N) { y[i] = max(x[i], 0); }", "np.maximum(x, 0)"),
    "shift": project("if (i < N) { y[i] = select(0, x[i + 1u], i + 1u < N); }", "np.append(x[1:], 0)"),
    "behind": project("if (i < N) { y[i] = select(0, x[i - 1u], i > 0u); }", "np.append(0, x[:-1])"),
    "least": project(
        "var m = x[0]; for (var j = 0u; j < N; j++) { m = min(m, x[j]); } if (i < N) { y[i] = m; }",
        "np.full_like(x, x.min())",
        dtype="float32",
    ),
    "least of pairs": project(
        "if (i < N) { y[i] = min(x[i], x[min(i + 1u, N - 1u)]); }",
        "np.minimum(x, np.append(x[1:], x[-1]))",
        n=100_001,
    ),
    "least of two passes": project(
        "if (i < N) { {% if first %}t[i] = x[i];{% else %}y[i] = min(x[i], t[i]);{% endif %} }",
        "x",
        n=100_001,
        passes=TWO_PASSES.replace("[t, y]", "[x, t, y]").replace("x: 2", "x: 1563"),
    ),
    "least unsigned": project(
        "if (i < N) { {% if first %}t[i] = x[i];{% else %}y[i] = min(x[i], t[i]);{% endif %} }",
        "x",
        dtype="uint32",
        passes=TWO_PASSES.replace("[t, y]", "[x, t, y]").replace("int32", "uint32"),
    ),
    "least field": project(
        "if (i < N) { {% if first %}t[i].key = x[i];{% else %}y[i] = min(x[i], t[i].key);{% endif %} }",
        "x",
        dtype="uint32",
        top=PAIRS,
        passes=re.sub(r"bindings: .*?], ", "", TWO_PASSES).replace("int32", "Pair"),
    ),
    "least value": project(
        "if (i < N) { y[i] = min(x[i], caps[i % 2u]); }",
        "np.minimum(x, 2000)",
        dtype="uint32",
        top=PAIRS,
        passes="    passes: [{shader: k.wgsl.jinja, bindings: {caps: {value: [2000, 2000]}}, dispatch: {x: 2}}]",
    ),
    "adding": project("if (i < N) { y[i] += x[i % N]; }", "x", dtype="float32", port=", init: zero"),
    "negating": project(
        "if (i < N) { y[i] = -y[i]; }", "x * 0 - 7", n=48, port=", init: {data: {kind: constant, value: 7}}"
    ),
    "nearest": project(
        "if (i < N) { y[i] = min(abs(x[i]), abs(x[min(i + 1u, N - 1u)])); }",
        "np.minimum(abs(x), abs(np.append(x[1:], x[-1])))",
        dtype="float32",
    ),
    "rows": declaring(COPY, "x", "alias Row = array<i32,\n 70>; alias Line = Row;", y="Line"),
    "tail": declaring(
        "if (i < 4u) { y.origin[i] = 0; } if (i < arrayLength(&y.data)) { y.data[i] = x[i]; }",
        "{'origin': [0] * 4, 'data': x}",
        "struct Listed { origin: vec4i, data: array<i32> }",
        y="Listed",
        dtypes=("int32", "Listed"),
    ),
    "length": project("if (i < arrayLength(&y)) { y[i] = x[arrayLength(&x) - 1u - i]; }", "x[::-1]"),
    "two": project(
        "if (i < N) { {% if first %}t[i] = x[i] & 0;{% else %}y[i] = t[i] + 1;{% endif %} }",
        "x * 0 + 1",
        passes=TWO_PASSES,
    ),
    "own": project("if (i < N) { y[i] = x[i] + 1; }", "x + 1", top=DECLARED, size="SIZE", passes=OWN_BINDINGS),
    "tile": project(
        "tile[lane] = x[i]; workgroupBarrier(); y[i] = tile[63u - lane];",
        "x.reshape(-1, 64)[:, ::-1].ravel()",
        n=128,
        top="var<workgroup> tile: array<i32, 64>;",
    ),
    "sqrt": project(
        "if (i < N) { y[i] = sqrt(abs(x[i])); }",
        "np.sqrt(abs(x.astype(float)))",
        dtype="float32",
        case="tolerance: 0.00001",
    ),
    "floats": project(COPY, "x", dtype="float32"),
    "count": project(
        "if (i < N) { let ticket = atomicAdd(&t[0], 1); y[i] = i32(i); }",
        "np.arange(len(x))",
        n=2_000_000,
        passes="""    intermediates: [{id: t, dtype: int32, shape: 1, zeroInit: true}]
    passes:
      - shader: k.wgsl.jinja
        bindings: [x, y, {name: t, elementType: "atomic<i32>"}]
        dispatch: {threads: numel(shapes.x), workgroupSize: 64}""",
    ),
}
for name in ("own", "least field", "least value"):
    PROJECTS[name][S] = PROJECTS[name][S].partition("\n")[2]


@dataclass
class Fault:
    project: str
    edits: list  # file, old, new; with old None, the whole file
    kind: str | None  # None where that depends on timing
    says: str
    command: tuple = ("verify-golden",)

    @property
    def code(self):
        return 2 if self.kind == "input" else 1


def bad_input(file, old, new, says):
    return Fault("copy", [(file, old, new)], "input", says)


NO_REFERENCE = (K, "reference: reference.py:want", "")
RACE = [(S, "y[i] = i32(i)", "y[i] = ticket")]
ALIASES = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{chr(98 + n)}: &{chr(98 + n)} [{', '.join(['*' + chr(97 + n)] * 9)}]\n" for n in range(12)
)
MANY = ", ".join(f"b{n}" for n in range(11))
DAWN = ("check-dawn",)

FAULTS = {
    # What a hash alone misses
    "skips a zero": Fault("relu", [(S, "i < N", "i < N && x[i] > 0")], "unwritten", "were not written"),
    "skips the last of many": Fault("large", [(S, "i < N", "i < N - 1u")], "unwritten", "y[100000]"),
    "skips, with no reference": Fault(
        "large", [(S, "i < N", "i < N - 1u"), NO_REFERENCE], "unwritten", "1 of 100,001", ("update-golden",)
    ),
    "unwritten intermediate": Fault(
        "two", [(S, "t[i] = x[i] & 0;", "if (i > 0u) { t[i] = 0; }")], "unwritten", "zeroInit"
    ),
    "adds to an output": Fault("copy", [(S, "y[i] = ", "y[i] += ")], "unwritten", "init: zero"),
    "changes an input": Fault("own", [(S, "y[i] = x[i] + 1;", "x[i] += 1; y[i] = x[i];")], "input-changed", "`x`"),
    "writes one past the end": Fault("copy", [(S, "i < N", "i <= N")], "out-of-bounds", "writes past the end of `y`"),
    "copies with no guard": Fault("large", [(S, "i < N", "true")], "out-of-bounds", "writes past the end of `y`"),
    "writes far past the end": Fault("copy", [(S, COPY, COPY + " y[N + 5000000u] = 0;")], "out-of-bounds", "writes"),
    "writes past an intermediate": Fault(
        "two", [(S, "t[i] = x[i] & 0;", "t[i] = 0; t[i + 1u] = 0;")], "out-of-bounds", "`t`"
    ),
    "writes past a fixed length": Fault(
        "copy",
        [(K, "[x, y]", "[x, {arg: y, length: 70}]"), (S, "i < N", "true"), (S, "x[i]", "x[min(i, N - 1u)]")],
        "out-of-bounds",
        "`y`",
    ),
    "writes past a fixed length, in a longer buffer": Fault(
        "copy", [(K, "[x, y]", "[x, {arg: y, length: 64}]")], "out-of-bounds", "`y`"
    ),
    "reads past a fixed length, in a longer buffer": Fault(
        "copy", [(K, "[x, y]", "[{arg: x, length: 64}, y]")], "out-of-bounds", "y[64]"
    ),
    "an index that only a guard would convert": Fault("copy", [(S, "x[i]", "x[f32(i)]")], "wgsl", "x[f32(i)]"),
    "writes past arrayLength": Fault("length", [(S, "i < arrayL", "i <= arrayL")], "out-of-bounds", "`y`"),
    "reads a zero past the end": Fault("shift", [(S, "i + 1u < N", "true")], "out-of-bounds", "y[69]"),
    "reads past the end of many, with no reference": Fault(
        "large", [(S, "x[i]", "x[i + 1u] / 2"), NO_REFERENCE], "out-of-bounds", "y[100000]", ("update-golden",)
    ),
    "reads before the start": Fault("behind", [(S, "i > 0u", "true")], "out-of-bounds", "y[0]"),
    "reads past the end in a minimum": Fault("least", [(S, "j < N", "j <= N")], "out-of-bounds", "past the end"),
    "reads past the end of many in a minimum": Fault(
        "least of pairs", [(S, "min(i + 1u, N - 1u)", "i + 1u")], "out-of-bounds", "y[100000]"
    ),
    "an unwritten one of many in a minimum": Fault(
        "least of two passes", [(S, "t[i] = x[i];", "if (i != 5u) { t[i] = x[i]; }")], "unwritten", "y[5]"
    ),
    "an unwritten one in an unsigned minimum": Fault(
        "least unsigned", [(S, "t[i] = x[i];", "if (i != 5u) { t[i] = x[i]; }")], "unwritten", "y[5]"
    ),
    "an unwritten field in an unsigned minimum": Fault(
        "least field", [(S, "t[i].key = x[i];", "if (i != 5u) { t[i].key = x[i]; }")], "unwritten", "y[5]"
    ),
    "reads past an intermediate in an unsigned minimum": Fault(
        "least field", [(S, "min(x[i], t[i].key)", "min(x[i], t[select(i, N, i == 5u)].key)")], "out-of-bounds", "y[5]"
    ),
    "reads past a value in a minimum": Fault("least value", [(S, "i % 2u", "i % 3u")], "out-of-bounds", "y[2]"),
    "adds past the end": Fault("adding", [(S, "i < N", "true")], "out-of-bounds", "writes past the end of `y`"),
    "negates past the end": Fault("negating", [(S, "i < N", "true")], "out-of-bounds", "writes past the end of `y`"),
    "reads a magnitude past the end": Fault(
        "nearest", [(S, "min(i + 1u, N - 1u)", "i + 1u")], "out-of-bounds", "y[69]"
    ),
    "reads a vector that is only partly there": Fault(
        "copy",
        [(K, "[x, y]", "[{arg: x, elementType: vec4i}, y]"), (S, "x[i]", "x[i / 4u][i % 4u]")],
        "out-of-bounds",
        "y[68]",
    ),
    "writes past an aliased array": Fault(
        "rows", [(S, "i < N) { y[i] = x[i]", "true) { y [i] = x[i % N]")], "out-of-bounds", "`y`"
    ),
    "writes past a fixed length through a pointer": Fault(
        "rows", [(S, COPY, "let p = &y; if (i <= N) { (*p)[i] = x[i % N]; }")], "out-of-bounds", "`y`"
    ),
    "writes far past the end through a pointer": Fault(
        "tail", [(S, "let i = id.x;", "let i = id.x; let p = &y.data; (*p)[N + 999u] = 1;")], "out-of-bounds", "`y`"
    ),
    "writes past a struct's array": Fault(
        "tail", [(S, "i < arrayLength(&y.data)", "i <= N")], "out-of-bounds", "writes"
    ),
    "a generator that keeps state": Fault(
        "copy",
        [
            (K, "shape: [70]", "shape: [70], generator: 'reference.py:draw'"),
            (
                R,
                "def want",
                "rng = np.random.default_rng(0)\ndraw = lambda index: rng.integers(99, size=len(index))\ndef want",
            ),
        ],
        "input",
        "other values each time",
    ),
    "a word out of range": Fault("bytes", [(S, " & 255u", "")], "range", "outside the range of uint8"),
    "a race": Fault("count", RACE, "race", "disagrees with itself", ("verify-golden", "--repeat", "20")),
    "a missing barrier": Fault("tile", [(S, "workgroupBarrier();", "")], None, "`y`"),
    # Limits
    "workgroup memory": Fault(
        "tile", [(S, "i32, 64>", "i32, 64 * 64 + 1>")], "limit", "maxComputeWorkgroupStorageSize"
    ),
    "workgroup memory, sized by a struct": Fault(
        "tile",
        [(S, "i32, 64>;", "i32, SET.size << firstLeadingBit(2u)>; struct Set { size: u32 } const SET = Set(4096u);")],
        "limit",
        "maxComputeWorkgroupStorageSize of 32,768",
    ),
    "workgroup memory of a size that we cannot work out": Fault(
        "tile", [(S, "i32, 64>", "i32, dot(vec2(64, 64), vec2(64, 64))>")], "limit", "set `runtime: dawn`"
    ),
    "workgroup size": Fault("copy", [(S, "size(64)", "size(32, 16)")], "limit", "maxComputeInvocationsPerWorkgroup"),
    "an override's size": Fault("own", [(K, "SIZE: 128", "SIZE: 512")], "limit", "maxComputeWorkgroupSizeX of 512"),
    "dispatch size": Fault("own", [(K, "{x: 1}", "{x: 65536}")], "limit", "maxComputeWorkgroupsPerDimension"),
    "binding size": Fault("two", [(K, "int32, shape: shapes.x}]", "int32, shape: 40000000}]")], "limit", "BindingSize"),
    "binding count": Fault(
        "own",
        [
            (K, "constants:", f"bindings: {{{MANY.replace(',', ': x,')}: x}}, constants:"),
            (S, "@group(0) @binding(0) var<storage, read_write>", "@group(0) @binding(0) var<storage>"),
            (
                S,
                "override",
                "{% for n in range(11) %}@group(2) @binding({{ n }}) var<storage> b{{ n }}: array<i32>;{% endfor %} override",
            ),
            (S, "let i", "{% for n in range(11) %}_ = b{{ n }}[0];{% endfor %} let i"),
        ],
        "limit",
        "maxStorageBuffersPerShaderStage of 13",
    ),
    "a feature": Fault(
        "copy",
        [(K, "\ncases:", "\nprofiles: [minimal]\ncases:"), (S, "let i", "var h: f16; let i")],
        "limit",
        "shader-f16",
    ),
    # Browsers
    "a barrier under a branch": Fault(
        "tile", [(S, "workgroupBarrier();", "if (lane < 64u) { workgroupBarrier(); }")], "wgsl", "k.wgsl.jinja:7", DAWN
    ),
    "the same, executed on Dawn": Fault(
        "tile",
        [(S, "workgroupBarrier();", "if (lane < 64u) { workgroupBarrier(); }")],
        "wgsl",
        "uniform control flow",
        ("verify-golden", "--runtime", "dawn"),
    ),
    "workgroup memory, with no GPU": Fault("tile", [(S, "i32, 64>", "i32, 5000>")], "limit", "workgroup memory", DAWN),
    # Weak cases
    "cases that fill every workgroup": Fault(
        "copy", [(K, "[70]", "[64]"), (G, None, "")], "weak-cases", "guard dropped", ("audit", "--min-killed", "90")
    ),
    "a variant that no case reaches": Fault(
        "copy",
        [
            (
                K,
                "\n\ncases:",
                "\n  - {id: idle, when: [ranks.x == 2], passes: [{shader: k.wgsl.jinja, dispatch: {x: 1}}]}\ncases:",
            )
        ],
        "untested",
        "k / idle",
        ("build",),
    ),
    # Explanations
    "one ULP": Fault(
        "floats", [(S, "= x[i]", "= bitcast<f32>(bitcast<u32>(x[i]) + u32(i == 5u))")], "mismatch", "(1 ULPs)"
    ),
    "beyond the tolerance": Fault(
        "sqrt", [(S, "abs(x[i]))", "abs(x[i])) + f32(i == 3u) * 0.001")], "mismatch", "y[3]: got"
    ),
    "a NaN in a bounded output": Fault("sqrt", [(S, "abs(x[i])", "x[i]")], "mismatch", "got nan"),
    "an error in an include": Fault(
        "copy",
        [
            ("templates/part.jinja", None, "// one\nconst A: u32 = {{ 3 / 2 }};\n"),
            (S, "const N", '{% include "part.jinja" %}\nconst N'),
        ],
        "wgsl",
        "templates/part.jinja:2: wgpu rejects",
    ),
    "an error in a loop's line": Fault(
        "copy",
        [
            (
                S,
                "  let i",
                "{% for n in range(3) %}\n  let v{{ n }} = 1u + {{ '1i' if n == 2 else '1u' }};\n{% endfor %}\n  let i",
            )
        ],
        "wgsl",
        "k.wgsl.jinja:7",
    ),
    "a wrong reference": Fault("copy", [(R, "'y': x", "'y': -x")], "reference", "check the reference"),
    "wrong expected data": Fault(
        "copy",
        [(K, "    inputs: {x", "    outputs: {y: {data: {kind: constant, value: 0}}}\n    inputs: {x")],
        "reference",
        "disagree",
    ),
    "an edited record": Fault(
        "copy", [(G, None, '{"kernel":"one","sha256":["%s"]}' % ("0" * 64))], "mismatch", "the record holds"
    ),
    "a record with no case": Fault("copy", [(G, "{", '{"kernel":"two","sha256":[]}\n{')], "orphan-record", "two"),
    "a case with no record": Fault("copy", [(G, None, "")], "missing-record", "update-golden"),
    # Survival
    "an endless loop": Fault(
        "copy",
        [(S, COPY, "loop { y[0] += 1; if (x[0] == 123456) { break; } }")],
        "timeout",
        "endless loop",
        ("verify-golden", "--timeout", "3"),
    ),
    "a worker that aborts": Fault(
        "copy", [(R, "    x =", "    __import__('os').abort()\n    x =")], "crash", "the worker died"
    ),
    "a reference that raises": bad_input(R, "inputs['x']", "inputs['z']", "reference.py:4: `want` raised KeyError"),
    "a reference of another shape": bad_input(R, "'y': x", "'y': x[:1]", "the shape [1], not [70]"),
    "reaching for Python": bad_input(S, "const N", "{{ ''.__class__.__mro__ }}const N", "undefined value"),
    "an include from outside": bad_input(S, "const N", '{% include "../../outside" %}const N', "outside the project"),
    "a shader from outside": bad_input(K, "k.wgsl.jinja", "/etc/hostname", "outside the project"),
    "a name that is a path": bad_input(K, "inputs:\n", "name: ../../x\ninputs:\n", "not a plain name"),
    "an include of itself": bad_input(S, "const N", '{% include "k.wgsl.jinja" %}const N', "includes itself"),
    "a huge file": bad_input(S, "const N", "//" + "x" * (17 << 20) + "\nconst N", "file size limit is 16 MiB"),
    "deep nesting": bad_input(
        K, "\ncases:", "\nderive: {a: " + "[" * 50_000 + "]" * 50_000 + "}\ncases:", "nesting limit"
    ),
    "an alias bomb": bad_input(K, "\ncases:", f"\n{ALIASES}cases:", "aliases expanded"),
    "a huge plan": bad_input(
        K, "- name: one", f"- name: one\n    matrix: {{a: &n {list(range(99))}, b: *n, c: *n}}", "plan size limit"
    ),
    "an endless render": bad_input(
        S,
        "const N",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}const N",
        "render limit",
    ),
    "a doubling string": bad_input(
        S, "const N", "{% set s = 'ab' %}{% for a in range(99) %}{% set s = s ~ s %}{% endfor %}const N", "size limit"
    ),
    "a huge tensor": bad_input(K, "[70]", "[100000, 100000]", "tensor size limit"),
    "an unquoted comma": bad_input(K, "numel(shapes.x),", "dim(shapes.x, 0),", "Put the whole expression in quotes"),
    "a tab": bad_input(K, "  x: {", "\tx: {", "not tabs"),
    "a merge conflict": bad_input(G, "{", "<<<<<<< HEAD\n{", "golden/k.jsonl:1: a merge conflict"),
}

# Correct but unusual shaders, which must raise no alarm.
UNUSUAL = {
    "a length through a pointer": project(
        "let p = &y; if (i < arrayLength(p)) { (*p)[i] = i32(arrayLength(&(x))); }", "x * 0 + 70"
    ),
    "a local that hides a buffer": project(
        "if (i < N) { let v = x[i]; { var x = array(v, 1, 2); x[1] = 0; y[i] = x[0] + x[i % 2u] * 0; } y[i] += x[i]; }",
        "2 * x",
    ),
    "indices within indices": project(
        "if (i < N) { y[i32(i)] = x[u32(abs(x[i])) % arrayLength(&x)]; }", "x[abs(x) % 70]"
    ),
    "a masked read past the end": project("if (i < N) { y[i] = x[i] + x[i + 9u] * f32(i > N); }", "x", dtype="float32"),
    "a partly written output": project("if (i < 5u) { y[i] = x[i]; }", "x * (np.arange(70) < 5)", port=", init: zero"),
    "an output that starts as data": project(
        "if (i < N) { y[i] += x[i]; }", "x + 7", port=", init: {data: {kind: constant, value: 7}}"
    ),
    "an output that equals the poison": project("if (i < N) { y[i] = 0x7b7b7b7b; }", "x * 0 + 0x7b7b7b7b", n=100_000),
    "an odd number of halves": project("if (i < arrayLength(&y)) { y[i] = x[i]; }", "x", dtype="float16", n=7),
    "NaNs with payloads": project(
        "if (i < N) { y[i] = bitcast<f32>(0xffc00001u + i); }", "x * np.nan", dtype="float32"
    ),
    "workgroup memory that starts as zeros": project(
        "atomicAdd(&s.bins[lane & 1u][0], 1); plain[lane].y += 1; workgroupBarrier(); "
        "y[i] = atomicLoad(&s.bins[0][0]) + plain[63u - lane].y + i32(s.m[1].x) + i32(seen); "
        "workgroupBarrier(); seen = true; s.m[1].x = 5.0;",
        "x * 0 + 33",
        n=6400,
        top="alias Bins = array<atomic<i32>, 1>; struct S { @align(16) bins: array<Bins, 2>, m: mat2x2f }\n"
        "var<workgroup> s: S; var<workgroup> plain: array<vec2<i32>, 32 * 2>; var<workgroup> seen: bool;",
    ),
    "builtins in a struct": {
        K: "outputs: {y: {dtype: uint32, shape: [64]}}\nvariants: [{passes: [{shader: k.wgsl, entry: a, dispatch: {x: 64}},"
        " {shader: k.wgsl, entry: b, dispatch: {x: 64}}]}]\nreference: reference.py:want\ncases: [{name: one}]",
        "templates/k.wgsl": "@group(0) @binding(0) var<storage, read_write> y: array<u32>; var<workgroup> n: u32;\n"
        "struct In { @builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32 }\n"
        "@compute @workgroup_size(1) fn a(in: In) { n += 2u; y[in.id.x] = n; }\n"
        "@compute @workgroup_size(1, 1) fn b(@builtin(workgroup_id) id: vec3u) { n += 1u; y[id.x] += n; }",
        R: "def want(inputs, attrs):\n    return {'y': [3] * 64}\n",
    },
    "subgroups": project(
        "let one = subgroupMax(1); if (i < N) { y[i] = x[i] + one; }", "x + 1", kernel="profiles: [subgroups]"
    ),
    "a storage pointer as a parameter": project(
        "if (i < size(&x)) { y[i] = x[i]; }",
        "x",
        top="fn size(p: ptr<storage, array<i32>>) -> u32 { return arrayLength(p); }",
        kernel="runtime: dawn",
    ),
    "names that mean something elsewhere": declaring(
        "let other = 1; let subgroup_size = 1; seen[lane] = zero[0]; if (i < N) { y[i] = x[i] + other * (subgroup_size); }",
        "x + 1",
        "@group(0) @binding(2) var<storage> zero: array<i32>; @group(0) @binding(3) var<storage> unbound: array<i32>;\n"
        "var<workgroup> seen: array<i32, 64>; fn other() -> i32 { return unbound[0]; }",
        more=", bindings: {zero: x}",
    ),
    "a pointer's name used again": declaring(
        "let p = &y; { let p = array(1, 2); if (i < N) { y[i] = p[1]; } } if (i < N) { (*p)[i] += x[i]; }", "x + 2"
    ),
    "a fixed array that is loaded whole": declaring(
        "var all = x; if (i < N) { y[i] = all[i]; }", "x", x="array<i32, 70>"
    ),
    "an id with a suffix": declaring(
        "if (i < N) { y[i] = x[i] * K; }", "x * 5", "@id(7u) override K: i32;", more=", constants: {K: 5}"
    ),
    "a value that ends in an array": declaring(
        "if (i < N) { y[i] = x[i] * w.by[w.at] + i32(arrayLength(&w.by)); }",
        "x * 6 + 3",
        "struct Weights { at: u32, by: array<i32> } @group(0) @binding(2) var<storage> w: Weights;",
        more=", bindings: {w: {value: {at: 1, by: [5, 6, 7]}}}",
    ),
    "an aliased texture": {
        K: "reference: reference.py:want\ninputs: {x: {dtype: uint32, texture: r32uint}}\n"
        "outputs: {y: {dtype: uint32, shape: [5]}}\nvariants: [{passes: [{shader: k.wgsl, dispatch: {x: 5}}]}]\n"
        "cases: [{name: one, inputs: {x: {shape: [1, 5, 1]}}}]",
        "templates/k.wgsl": "alias Word = u32; alias Words = texture_2d<Word>; @group(0) @binding(0) var x: Words;\n"
        "@group(0) @binding(1) var<storage, read_write> y: array<u32>; @compute @workgroup_size(1)\n"
        "fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] = textureLoad(x, id.xy, 0).r; }",
        R: "def want(inputs, attrs):\n    return {'y': inputs['x'].ravel()}\n",
    },
    "in place": {
        K: "reference: reference.py:want\ninputs: {y: {dtype: int32}}\noutputs: {y: {dtype: int32}}\n"
        "variants: [{passes: [{shader: k.wgsl, dispatch: {x: 9}}]}]\ncases: [{name: one, inputs: {y: {shape: [9]}}}]",
        "templates/k.wgsl": "@group(3) @binding(9) var<storage, read_write> y: array<i32, 9>;\n"
        "@compute @workgroup_size(1) fn twice(@builtin(workgroup_id) id: vec3u) { y[id.x] *= 2; }",
        R: "def want(inputs, attrs):\n    inputs['y'] *= 2\n    return inputs\n",
    },
    "a packed output": {
        K: "reference: reference.py:want\ninputs: {x: {dtype: uint8, layout: packed}}\n"
        "outputs: {y: {dtype: int8, layout: packed, shape: shapes.x}}\n"
        "variants: [{passes: [{shader: k.wgsl.jinja, bindings: [x, y], dispatch: {x: 2}}]}]\n"
        "cases: [{name: one, inputs: {x: {shape: [7]}}}]",
        S: "{{ env.wgsl.resourceDeclarations }}\n"
        "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] = ~x[id.x]; }",
        R: "def want(inputs, attrs):\n    return {'y': (~inputs['x']).view('int8')}\n",
    },
}
UNUSUAL["subgroups"][S] = "enable subgroups;\n" + UNUSUAL["subgroups"][S]
