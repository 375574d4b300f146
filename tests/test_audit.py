"""`audit`, and `update-golden`'s refusal of cases that test nothing."""

import math
import random

import numpy as np
import pytest
from corpus import COPY, K, R, S, project
from support import Sandbox, set_budgets

from wgslock.base.project import ProjectConfig
from wgslock.commands.registry import function_of, options_of
from wgslock.gate.session import Session
from wgslock.model.plan import Binding, Step, Tensor
from wgslock.simulator.core.hooks import PLAIN
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.execution import Launch, execute
from wgslock.simulator.swaps import Swaps
from wgslock.wgsl.edits import apply
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.mutation import mutations

REVERSE = """tile[lane] = x[i];
  workgroupBarrier();
  let mirrored = tile[63u - lane];
  workgroupBarrier(); // unneeded
  if (N > 1000u) {
    y[i] = mirrored - 1;
    return;
  }
  var sum = 0;
  for (var k = 0; k < 2; k += 1) { sum += mirrored / 1; }
  y[i] = sum;"""
TOP = "var<workgroup> tile: array<i32, 64>;\nfn uncalled(a: i32) -> i32 { return a + 1; }"


def survivors(ran, kernel="k"):
    return [(each["text"], each["change"], each["runs"] > 0) for each in ran.report["audit"][kernel]["survivors"]]


def test_survivors_are_the_unneeded_and_the_unreached(sandbox):
    sandbox.write(project(REVERSE, "2 * x[::-1]", n=64, top=TOP)).passes("update-golden")
    ran = sandbox.passes("audit", "--timeout", "0.05")
    assert survivors(ran) == [
        ("workgroupBarrier(); // unneeded", "barrier dropped", True),
        ("y[i] = mirrored - 1;", "operator swapped, `-` to `+`", False),
    ]
    assert (ran.report["audit"]["k"]["killed"], ran.report["audit"]["k"]["mutants"]) == (6, 8)
    assert f"{S}:11: no case catches: barrier dropped" in ran.text
    assert "1 by timeout" in ran.text
    assert sandbox.fails("audit", "--timeout", "0.05", "--min-killed", "76").report["audit"] == ran.report["audit"]


def test_a_new_case_kills_a_survivor_that_was_cached(sandbox):
    files = project(COPY.replace("N", "arrayLength(&x)"), "x", n=64)
    files[S] = files[S].replace("{{ numel(shapes.x) }}", "0")
    sandbox.write(files).passes("update-golden")
    assert len(survivors(sandbox.passes("audit"))) == 2
    sandbox.write({K: files[K] + "  - {name: ragged, inputs: {x: {shape: [70]}}}\n"}).passes("update-golden")
    assert not survivors(sandbox.passes("audit"))


def test_a_sampled_run_kills_what_only_it_shows(sandbox, monkeypatch):
    """`-` for `+` gives another value only where `id.x / 64u` is not 0, and strays nowhere."""
    files = project("if (i < N) { y[i] = 1000 + i32(i / 64u); }", "1000 + np.arange(len(x)) // 64", n=40_000)
    sandbox.write(files).passes("update-golden")
    (sandbox.root / ".wgslock").rename(sandbox.root / "earlier")
    set_budgets(monkeypatch, 1e6)
    session = Session(ProjectConfig(sandbox.root), options_of("audit", [], {}), quiet=True)
    report = session.run("audit", function_of("audit"))
    assert report["counts"]["sampled"] == 1
    assert "operator swapped, `+` to `-`" not in [each["change"] for each in report["audit"]["k"]["survivors"]]
    assert report["audit"]["k"]["mutants"] == 4


def test_a_line_of_unknown_origin_is_shown_in_its_built_shader(sandbox):
    shader = """@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
  BODY
}"""
    files = project(
        "", "x", n=64, kernel="render: reference.py:render", passes="    passes: [{shader: k.wgsl, dispatch: {x: 1}}]"
    )
    files[R] += (
        "def render(path, values):\n    return path.read_text().replace('BODY', 'if (i < 64u) { y[i] = x[i]; }'), []\n"
    )
    sandbox.write(files | {"templates/k.wgsl": shader}).passes("update-golden")
    survivor = sandbox.passes("audit").report["audit"]["k"]["survivors"][0]
    assert sandbox.read(survivor["file"]).split("\n")[survivor["line"] - 1].strip() == survivor["text"]


@pytest.mark.parametrize(
    ("expression", "is_void"),
    [("a / 1u", True), ("a + 0u", True), ("a << 0u", True), ("2u * 2u", True), ("(vec2(a) - vec2(0u)).x", True),
     ("a * 1u", False), ("0u + a", False), ("a / 2u", False), ("2u * 3u", False), ("a | 0u", False)],
)  # fmt: skip
def test_a_mutation_that_changes_nothing_is_known(expression, is_void):
    module = Module(f"@compute @workgroup_size(1) fn main() {{ var a = 3u; a = {expression}; }}")
    assert [each.is_void for each in mutations(module)] == [is_void]


@pytest.mark.parametrize(
    ("expression", "valid"),
    [("a & a & a", [False, False]), ("(a & a) & a", [True, True]), ("u32(b && b && b)", [False, False]),
     ("u32(b || (b || b))", [True, True]), ("a + a + a", [True, True])],
)  # fmt: skip
def test_operators_that_need_parentheses_to_mix_do_not_compile(expression, valid):
    module = Module(f"@compute @workgroup_size(1) fn main() {{ var a = 3u; var b = true; a = {expression}; }}")
    assert [each.is_valid for each in mutations(module)] == valid


def random_sum(rng, names, operators, depth=2):
    """With few parentheses, so that a mutant's operator may bind other operands than the original's."""
    terms = [
        f"({random_sum(rng, names, operators, depth - 1)})" if depth and rng.random() < 0.3 else rng.choice(names)
        for _ in range(rng.randint(2, 4))
    ]
    return terms[0] + "".join(f" {rng.choice(operators)} {term}" for term in terms[1:])


@pytest.mark.parametrize("seed", range(6))
def test_a_swapped_mutant_computes_what_its_text_does(seed):
    rng = random.Random(seed)
    text = f"""@group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
      let j = i * 7u + 3u;
      let f = f32(j) / 3.0;
      var v = vec2(i, j) * {rng.choice(["2u", "j", "vec2(j)"])};
      v.y += {random_sum(rng, ["i", "j", "5u"], "+-**/%")};
      if (i < 5u || (j > 90u && y[i] == 0u)) {{ v -= vec2(min(i, 3u) << 2u); }} else if (i != 20u) {{ v.x += j >> 1u; }}
      if (i >= 15u) {{ return; }}
      let m = mat2x2(f, 1.0, 2.0, f) * 3.0;
      y[i] = (v.x ^ v.y) | 1u;
      y[i] += bitcast<u32>({random_sum(rng, ["f", "m[1].y", "1.7"], "+-**/")}) & 0xffffffu;
    }}"""
    module, swaps = Module(text), Swaps()
    step = Step("main", "k.wgsl", (Binding("y", 0, 0, "storage", resource="y"),), (1, 1, 1), entry="main")

    def outputs(module, semantics):
        tensors, contents = {"y": Tensor("y", "uint32", (16,), "uint32")}, {"y": np.zeros(64, np.uint8)}
        launch = Launch([step], [module], tensors, contents, ["y"], 65535, 32, math.inf, 1e9)
        return execute(launch, semantics, Schedule()).resource("y").data.tobytes()

    original, unchanged = outputs(module, PLAIN), 0
    swapped = [each.edit for each in mutations(module) if each.keeps_tree]
    for edit in swapped:
        with swaps.applied([(module, edit)]):
            result = outputs(module, swaps)
        assert result == outputs(Module(apply(text, [edit])), PLAIN), text[edit.start - 20 : edit.end + 20]
        assert swaps.changed or result == original
        unchanged += not swaps.changed
    assert len(swapped) > 20 and 0 < unchanged < 10
    assert outputs(module, swaps) == original


def test_a_large_case_is_kept_if_only_it_folds_a_dispatch(sandbox):
    body = "let at = id.x + id.y * 65535u * 16u;\n  if (at < arrayLength(&y)) { y[at] = x[at]; }"
    files = project(body, "x", n=70, size=16)
    files[K] += "".join(
        f"  - {{name: n{n}, inputs: {{x: {{shape: [{n}]}}}}}}\n" for n in (600_000, 1_048_600, 1_100_000)
    )
    sandbox.write(files).passes("update-golden")
    ran = sandbox.passes("audit")
    assert not survivors(ran) and "2 cases over 4 MiB left out" in ran.text
    ran = sandbox.passes("audit", "--max-mib", "4")
    assert "operator swapped, `+` to `-`" in [change for _, change, _ in survivors(ran)]


ZEROS = "inputs: {x: {shape: [64], data: {kind: constant, value: 0}}}"
STARTS = ", init: {data: {kind: constant, value: 0}}"
# A kernel's body, its reference, its output's further keys, and the words of its refusal.
FIRST_CASES = {
    "no_store_is_reached": ("if (i < u32(x[0])) { y[i] = x[i] + 1; }", "x", STARTS, "write to an output"),
    "zeros_times_zeros": ("y[i] = x[i] * x[i] + x[i];", "x", "", "no case can fail"),
    "zeros_onto_zeros": ("y[i] = x[i];", "x", STARTS, "no case can fail"),
    "only_clears": ("if (i < N) { y[i] = 0; }", "0 * x", "", None),
    "a_mutant_is_caught": ("y[i] = x[i] * 3;", "3 * x", "", None),
    "no_mutant_exists": ("y[i] = i32(i);", "np.arange(64)", "", None),
}


def test_cases_that_test_nothing_are_refused_at_first(sandbox):
    for name, (body, result, port, _) in FIRST_CASES.items():
        files = project(body, result, n=64, port=port)
        kernel = files[K].replace("inputs: {x: {shape: [64]}}", ZEROS).replace("k.wgsl", f"{name}.wgsl")
        sandbox.write({f"variants/{name}.yaml": kernel.replace(R, f"{name}.py"), f"{name}.py": files[R]})
        sandbox.write({f"templates/{name}.wgsl.jinja": files[S]})
    ran = sandbox.fails("update-golden")
    assert ran.kinds == {"weak-cases"}
    messages = {finding["kernel"]: finding["message"] for finding in ran.findings}
    for name, (*_, says) in FIRST_CASES.items():
        assert says in messages[name] if says else name not in messages
        assert (sandbox.root / f"golden/{name}.jsonl").exists() == (not says)


def test_a_kernel_with_records_is_not_refused(tmp_path):
    made = Sandbox(tmp_path).write(project("y[i] = x[i];", "x", n=64, port=STARTS))
    made.passes("update-golden")
    made.edit(K, "inputs: {x: {shape: [64]}}", ZEROS).passes("update-golden")
