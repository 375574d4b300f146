"""`explore`: it finds the case that nobody wrote, and raises no false alarm.

WGSLOCK_TEST_EXPLORE=all takes every kernel of the corpus, and the default count.
"""

import os

import pytest
from corpus import project
from explore_corpus import FAULTS, UNUSUAL, files_of

EVERYTHING = os.environ.get("WGSLOCK_TEST_EXPLORE") == "all"
QUICK_FAULTS = ("dispatch_1d", "f16_sum_overflow", "tanh_overflow", "square_only", "small_tile", "variants_disagree")
QUICK_UNUSUAL = ("equal_shapes", "flat_matrix", "reciprocal_arg", "indices_without_reference", "divisor", "sine")


def write_kernels(sandbox, corpus, names, *, fixed):
    for name in names:
        sandbox.write(files_of(name, corpus[name], fixed=fixed))
    return sandbox


def assert_nothing_found(sandbox, names):
    count = 100 if EVERYTHING else 30
    sections = sandbox.passes("explore", "--count", count).report["explore"]
    assert sections.keys() == set(names)
    assert all(section["tried"] >= 0.9 * count for section in sections.values()), sections


def test_each_fault_is_found_and_its_case_fails_when_pasted(sandbox):
    names = list(FAULTS if EVERYTHING else QUICK_FAULTS)
    write_kernels(sandbox, FAULTS, names, fixed=False).passes("update-golden")
    before = [sandbox.tree(folder) for folder in ("build", "golden", ".wgslock")]
    explored = sandbox.fails("explore")
    assert [sandbox.tree(folder) for folder in ("build", "golden", ".wgslock")] == before
    assert {finding["kernel"] for finding in explored.findings} == set(names)

    cases = {name: section["case"] for name, section in explored.report["explore"].items()}
    assert "shape: [2097121]" in cases["dispatch_1d"]  # 65,535 workgroups of 32, and one more element
    assert "shape: [513]" in cases["small_tile"]
    for name, case in cases.items():
        assert case in explored.text
        with open(sandbox.root / f"variants/{name}.yaml", "a") as file:
            file.write(case + "\n")
    pasted = sandbox.fails("update-golden")
    assert {(each["kernel"], each["case"]) for each in pasted.findings} == {(name, "explored_1") for name in names}


def test_nothing_is_found_in_the_fixed_twins(sandbox):
    names = list(FAULTS if EVERYTHING else QUICK_FAULTS)
    assert_nothing_found(write_kernels(sandbox, FAULTS, names, fixed=True), names)


def test_what_the_cases_imply_raises_no_false_alarm(sandbox):
    names = list(UNUSUAL if EVERYTHING else QUICK_UNUSUAL)
    assert_nothing_found(write_kernels(sandbox, UNUSUAL, names, fixed=True), names)


def test_a_finding_in_a_template_has_its_line_and_doit_finds_the_same(sandbox):
    files = files_of("k", FAULTS["small_tile"], fixed=False)
    template = "{# a comment #}\n" + files.pop("shaders/k.wgsl").replace("arrayLength(&x)", "{{ numel(shapes.x) }}u")
    sandbox.write(files | {"templates/k.wgsl.jinja": template, "dodo.py": "from wgslock.tasks import *"})
    sandbox.edit("variants/k.yaml", "shaders/k.wgsl", "k.wgsl.jinja")
    first = sandbox.fails("explore", "--seed", 3)
    assert (first.findings[0]["file"], first.findings[0]["line"]) == ("templates/k.wgsl.jinja", 8)
    assert sandbox.fails("explore:k", "--seed", 3, program="doit").report["explore"] == first.report["explore"]


@pytest.mark.parametrize("example", ["cull", "particles"])
def test_inputs_of_structs_are_explored(sandbox, example):
    sandbox.borrow(f"examples/{example}")
    assert "12 new cases tried" in sandbox.passes("-C", f"examples/{example}", "explore", "--count", 12).text


def test_trying_nothing_is_no_pass(sandbox):
    write_kernels(sandbox, FAULTS, ["ragged_tail"], fixed=True)
    assert "no new case could be tried" in sandbox.fails("explore", "--case", "absent", code=2).text


def test_the_simulator_alone_judges_a_kernel_with_no_reference(sandbox):
    write_kernels(sandbox, FAULTS, ["variants_disagree"], fixed=False)
    assert sandbox.fails("explore", "--runtime", "simulator").kinds == {"mismatch"}


@pytest.mark.parametrize(("runtime", "kind"), [("wgpu", "timeout"), ("simulator", "left-out")])
def test_a_loop_that_never_ends_on_a_small_case_is_a_finding(sandbox, runtime, kind):
    body = "var v = 1; for (var k = 0u; k != N; k += 2u) { v = v * 3 + x[0]; } if (i < N) { y[i] = v; }"
    want = "np.full_like(x, __import__('functools').reduce(lambda v, _: v * 3 + x[0], x[::2], np.int32(1)))"
    sandbox.write(project(body, want))
    ran = sandbox.fails("explore", "--runtime", runtime, "--timeout", 1)
    assert ran.kinds == {kind} and "explored_1" in ran.report["explore"]["k"]["case"]
    sandbox.write(project(body.replace("k != N", "k < N"), want))
    sandbox.passes("explore", "--runtime", runtime, "--count", 10)
