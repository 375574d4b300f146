"""Small slices are made and executed in stacks. Nothing that a user sees may depend on that."""

import random

import numpy as np
import pytest
from corpus import COPY, TWO_PASSES, G, K, R, S, project
from planning_support import planner_of
from support import set_budgets

import wgslock.api
from wgslock.base.ledger import Ledger
from wgslock.base.project import ProjectConfig
from wgslock.data.case_data import CaseSlice
from wgslock.data.stacks import SliceStack
from wgslock.runner.keys import CaseKeyer

SLICES, WIDTH = 12, 70
# Each element is its own index, so a shader can tell its slice. The seventh lies inside the second stack.
RAMP = f"data: {{kind: linspace, start: 0, end: {SLICES * WIDTH - 1}}}"
SEVENTH = f"const FROM = {7 * WIDTH}; var<workgroup> tile: array<i32, 64>; var<workgroup> turn: atomic<i32>;"


def sliced(body, result="x", **settings):
    files = project(f"let here = x[0] == FROM;\n  {body}", result, n=f"{SLICES}, {WIDTH}", top=SEVENTH, **settings)
    return files | {K: files[K].replace(f"{WIDTH}]}}}}", f"{WIDTH}], {RAMP}}}}}\n    slice: [0]")}


def writing_x(files):
    bindings = "bindings: [{name: x, buffer: storage}, y]"
    return files | {K: files[K].replace("bindings: [x, y]", bindings)}


def two_passes(first):
    files = sliced(f"{{% if first %}}{first}{{% else %}}if (i < N) {{ y[i] = t[i]; }}{{% endif %}}", passes=TWO_PASSES)
    return files | {K: files[K].replace("[t, y]", "[x, t, y]")}


KERNELS = {
    "copy": (sliced(COPY), None),
    "two passes": (two_passes("if (i < N) { t[i] = x[i]; }"), None),
    "by length": (sliced("if (i < arrayLength(&y)) { y[i] = x[arrayLength(&x) - 1u - i]; }", "x[:, ::-1]"), None),
    "discarded read": (
        sliced("if (i < N) { y[i] = select(0, x[i + 1u], i + 1u < N); }", "np.append(x[:, 1:], [[0]], 1)"),
        None,
    ),
    "bounded": (sliced("if (i < N) { y[i] = x[i] / 3.0; }", "x / 3", dtype="float32", case="tolerance: 0.001"), None),
    "wrong": (sliced("if (i < N) { y[i] = x[i] + i32(x[0] >= FROM && i == 3u); }"), "mismatch"),
    "too far": (
        sliced("if (i < N) { y[i] = x[i] + f32(here); }", dtype="float32", case="tolerance: 0.001"),
        "mismatch",
    ),
    "write past the end": (sliced("if (i < N + u32(here)) { y[i] = x[i % N]; }"), "out-of-bounds"),
    "read past the end": (sliced("if (i < N) { y[i] = x[i + u32(here && i == N - 1u)]; }"), "out-of-bounds"),
    "left out": (sliced("if (i < N - u32(here)) { y[i] = x[i]; }"), "unwritten"),
    "left out between passes": (two_passes("if (i < N - u32(here)) { t[i] = x[i]; }"), "unwritten"),
    "changed input": (writing_x(sliced(f"{COPY} if (here && i == 5u) {{ x[5] += 1; }}")), "input-changed"),
    "out of range": (sliced("if (i < N) { y[i] = x[i] + 70000 * i32(here); }", dtype="int16"), "range"),
}
ONLY_SIMULATED = {
    "race": (sliced("tile[lane] = 0; if (i < N) { y[i] = x[i]; if (here) { y[i] += tile[63u - lane]; } }"), "race"),
    "order of atomics": (
        sliced("if (i < N) { y[i] = x[i]; if (here && i < 2u) { y[i] += atomicAdd(&turn, 1) - i32(i); } }"),
        "race",
    ),
}


def outcome(sandbox, monkeypatch, stack_size):
    monkeypatch.setattr("wgslock.runner.keys._STACK_SLICES", stack_size)
    with wgslock.api.load(sandbox.root) as loaded:
        report = loaded.verify(no_cache=True).report
    return report["findings"], {name: report["counts"][name] for name in ("simulated", "sampled")}


def assert_stacks_change_nothing(sandbox, monkeypatch, files, kind):
    stacked = outcome(sandbox.write(files), monkeypatch, 4)
    assert stacked == outcome(sandbox, monkeypatch, 1)
    assert {finding["kind"] for finding in stacked[0]} - {"missing-record"} == ({kind} if kind else set())
    return stacked[1]


@pytest.mark.parametrize("name", KERNELS | ONLY_SIMULATED)
def test_the_simulator_finds_the_same_in_a_stack(sandbox, monkeypatch, name):
    assert assert_stacks_change_nothing(sandbox, monkeypatch, *(KERNELS | ONLY_SIMULATED)[name])["simulated"] == 1


@pytest.mark.parametrize("name", KERNELS)
def test_the_guards_find_the_same_in_a_stack(sandbox, monkeypatch, name):
    set_budgets(monkeypatch, 1e5)
    assert assert_stacks_change_nothing(sandbox, monkeypatch, *KERNELS[name])["sampled"] == 1


def test_stacks_let_a_budget_reach_further(sandbox, monkeypatch):
    set_budgets(monkeypatch, 2e6)
    assert outcome(sandbox.write(sliced(COPY)), monkeypatch, 256)[1]["simulated"] == 1
    assert outcome(sandbox, monkeypatch, 1)[1]["sampled"] == 1


def test_a_reference_sees_one_slice_at_a_time_and_may_keep_its_array(sandbox):
    reference = f"""
        import numpy as np
        out = np.zeros((1, {WIDTH}), np.int32)
        def want(inputs, attrs):
            assert inputs["x"].shape == out.shape
            out[:], inputs["x"][:] = inputs["x"], 0
            return {{"y": out}}"""
    sandbox.write(sliced(COPY) | {R: reference}).passes("update-golden")
    records = sandbox.read(G)
    sandbox.write(sliced(COPY)).edit(K, "slice: [0]", "").edit(S, "let here", "_").passes("update-golden")
    assert sandbox.read(G) == records


def test_a_stack_holds_the_bytes_of_its_slices(sandbox):
    draw, cases = random.Random(0), []
    sources = ["dist: randint", "dist: linearMod, mod: 7", "dist: normal, scale: 9", "dist: randint, period: 5"]
    sources += ["data: {kind: linspace, start: 0, end: 99}", "generator: make.py:by_window"]
    for number in range(40):
        shape = [draw.choice([1, 3]), draw.choice([1, 4]), 5]
        view = draw.choice(["", "", ', view: [{index: "::-1"}]', ', view: [{index: ":, ::-1, ::2"}]'])
        x = f"{{shape: {shape}, dtype: {draw.choice(['int8', 'float16', 'int32'])}, {draw.choice(sources)}{view}}}"
        cases.append(f"{{name: c{number}, slice: [0, 1], inputs: {{x: {x}}}}}")
    kernel = f"""
        inputs: {{x: {{dtype: T}}}}
        outputs: {{y: {{dtype: int32, shape: "[3, 4, 5]"}}}}
        typeConstraints: {{T: [int8, float16, int32]}}
        variants: [{{passes: [{{shader: k.wgsl, dispatch: {{x: 1}}}}]}}]
        cases: [{", ".join(cases)}]"""
    shader = "@group(0) @binding(0) var<storage, read_write> y: array<i32>;\n"
    shader += "@compute @workgroup_size(1) fn main() { y[0] = 1; }"
    sandbox.write({K: kernel, "k.wgsl": shader, "make.py": "def by_window(index):\n    return index - index[0]\n"})
    config, plan = ProjectConfig(sandbox.root), planner_of(sandbox, K).plan()
    for case in plan.cases:
        setup, first = CaseKeyer(Ledger(config), plan).keyed(case).setup, draw.randrange(10)
        indexes, size = range(first, draw.randint(first + 2, 12)), case.inputs[0].size
        alone = np.concatenate([CaseSlice(setup, index).initial_bytes()["x"][:size] for index in indexes])
        assert np.array_equal(SliceStack(setup, indexes).initial_bytes()["x"][: len(alone)], alone)


def test_the_timeout_is_for_one_slice(sandbox):
    """The stack of the later slices takes longer than the timeout, and no slice does."""
    sandbox.write(sliced(COPY)).edit(R, "    x = ", "    __import__('time').sleep(0.5)\n    x = ")
    impatient = "from wgslock.runner import worker_process; worker_process._PATIENCE = 5"
    sandbox._launcher = ["-P", "-c", f"{impatient}; from wgslock.cli import main; raise SystemExit(main())"]
    sandbox.passes("update-golden", "--timeout", "5")
