"""Correct but unusual projects, which must raise no false alarm."""

from corpus import K, R, S, declaring, project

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
    "returns everywhere": project("loop { if (i >= N) { return; } y[i] = x[i]; break; } return;", "x"),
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
