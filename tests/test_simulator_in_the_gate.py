"""The simulator's place in the gate: budgets, caches, standing in for a device, and pointing at a line."""

import shlex
import shutil

import numpy as np
import pytest
from corpus import COPY, TWO_PASSES, K, R, S, project
from distributed_support import clone
from msgspec.structs import replace
from support import TEMPLATE, page_of, set_budgets

import wgslock.api
from wgslock.runner import local_cache

NO_BARRIER = project(
    "tile[lane] = x[i];\n  y[i] = tile[63u - lane];", "x[::-1]", n=64, top="var<workgroup> tile: array<i32, 64>;"
)


def extents(counts):
    return tuple(counts[name] for name in ("simulated", "sampled", "unsimulated"))


def test_the_whole_gate_needs_no_driver(starter, tmp_path):
    offline = {"WGSLOCK_CACHE_DIR": str(tmp_path / "cache"), "WGSLOCK_CONDA_CHANNEL": (tmp_path / "empty").as_uri()}
    starter.passes("clean")
    ran = starter.passes("--runtime", "simulator", env=offline)
    assert extents(ran.counts) == (18, 0, 0) and not ran.counts["executed"] and ran.report["adapter"] == "the simulator"
    assert "`--runtime simulator`" in starter.fails("--adapter", "software", env=offline, code=3).text
    assert "records come from a device" in starter.fails("update-golden", "--runtime", "simulator", code=2).text
    starter.edit(TEMPLATE, "x[i] + 1;", "x[i] + 1 + {{ T }}(i == 200u);")
    ran = starter.run("verify-golden", "--runtime", "simulator", program="doit", env=offline)
    assert ran.code and ran.kinds == {"mismatch"} and "y[200]: got" in ran.text and "at fault" not in ran.text


def test_the_api_on_the_simulator(starter):
    x = np.arange(5, dtype=np.int32)
    with wgslock.api.load(starter.root, runtime="simulator") as loaded:
        assert loaded.check_drift() and loaded.verify().report["adapter"] == "the simulator"
        assert np.array_equal(loaded.run("scale_add", {"x": x}, attrs={"k": 2})["y"], 2 * x + 1)
        starter.edit(TEMPLATE, "i >= params.count", "false")
        with pytest.raises(wgslock.api.BadInput, match="`y`"):
            loaded.run("scale_add", {"x": x})


def test_one_simulation_serves_every_adapter_and_machine(starter, tmp_path):
    ran = starter.passes("--why", "--runtime", "dawn", "--cache", tmp_path / "shared", "--cache-write")
    assert "executing 18 runs" in ran.text and "simulating" not in ran.text
    ran = clone(starter, "other").passes("--why", "--runtime", "simulator", "--cache", tmp_path / "shared")
    assert "simulating" not in ran.text and extents(ran.counts) == (18, 0, 0)


def test_a_sampled_run_is_counted_and_simulate_all_sees_the_rest(sandbox, monkeypatch):
    """Only one workgroup in the middle has the race. Guards change what the device executes, so it executes again."""
    set_budgets(monkeypatch, 1e6)
    sandbox.write(project(COPY, "x", n=100_000)).passes("update-golden")
    sandbox.passes("clean")
    with wgslock.api.load(sandbox.root) as loaded:
        result = loaded.verify()
        assert extents(result.report["counts"]) == (0, 1, 0)
        assert repr(result).endswith("PASS  verify-golden, with 1 run sampled")
        counts = loaded.verify(simulate="all").report["counts"]
        assert extents(counts) == (1, 0, 0) and counts["executed"] == 1
        assert loaded.verify(no_cache=True).report["counts"]["sampled"] == 1
        sandbox.edit(S, "y[i] = x[i];", "if (i == 50001u) { y[i + 1u] = 123456; } y[i] = x[i];")
        assert extents(loaded.verify().report["counts"]) == (0, 1, 0)
        assert [each["kind"] for each in loaded.verify(simulate="all").findings] == ["race"]
        assert not loaded.verify()


@pytest.mark.parametrize(
    ("term", "known"),
    [
        ("0 * x[i + 1u]", ""),
        (
            "select(0, x[i + 1u], i == 69u && arrayLength(&x) == 70u)",
            "known: [{kind: out-of-bounds, case: one, reason: zero}]",
        ),
    ],
)
def test_a_whole_run_gives_the_same_beside_a_sampled_run_of_its_shader(sandbox, monkeypatch, term, known):
    """It may use that run's guarded pipeline, but not if its outputs depend on what lies past the end."""
    set_budgets(monkeypatch, 1e6)
    large = "\n  - {name: large, inputs: {x: {shape: [100000]}}}"
    sandbox.write(project(f"if (i < arrayLength(&y)) {{ y[i] = x[i] + {term}; }}", "x", kernel=known, case=large))
    sandbox.edit(S, "{{ numel(shapes.x) }}", "0")
    sandbox.passes("update-golden", "--adapter", "software")
    with wgslock.api.load(sandbox.root, adapter="software") as loaded:
        together = loaded.verify(no_cache=True)
        assert together and extents(together.report["counts"]) == (1, 1, 0)
        assert together.report["counts"]["shaders"] == 1
        kinds = [[each["kind"] for each in kernel.get("known", ())] for kernel in together.report["kernels"].values()]
        assert kinds == [["out-of-bounds"] if known else []]


def test_a_run_that_the_simulator_must_finish_and_cannot_is_left_out(sandbox):
    sandbox.write(project(COPY, "x")).passes("update-golden")
    sandbox.edit(S, COPY, f"{COPY} while (x[0] != 123456) {{}}")
    ran = sandbox.fails("verify-golden", "--runtime", "simulator", "--timeout", "0.1")
    assert ran.kinds == {"left-out"} and "endless loop" in ran.text


def test_a_crash_of_the_simulator_fails_until_it_is_waived(sandbox):
    """A generator runs in the worker, so it can break the simulator there."""
    files = project(COPY, "x")
    breaks = "def data(index):\n    __import__('sys').modules['wgslock.simulator.observe'].Examination = None\n"
    sandbox.write(files | {R: f"{files[R]}\n{breaks}    return index\n"})
    sandbox.edit(K, "shape: [70]", "shape: [70], generator: 'reference.py:data'")
    ran = sandbox.fails("update-golden", "--jobs", "1")
    assert ran.kinds == {"crash"} and "the simulator raised TypeError" in ran.text and not sandbox.tree("golden")
    sandbox.write({K: sandbox.read(K) + "known: [{kind: crash, reason: reported}]"}).passes("update-golden")
    ran = sandbox.passes(env={"GITHUB_ACTIONS": "true"})
    assert "PASS  gate, with 1 run not simulated" in ran.text and "not simulated: one / main, as" in ran.text
    assert "::warning::" in ran.text and "with 1 run not simulated" in sandbox.read("build/_reports/summary.md")
    assert sandbox.fails("--runtime", "simulator").kinds == {"left-out"}


def forge(sandbox, cache, change):
    """Rewrites saved observations, as if an executor had gone wrong."""
    (path,) = sandbox.root.glob(f".wgslock/**/{cache}")
    data = path.read_bytes()
    entries = local_cache.unpack(data, {line[33:65].decode() for line in data.split(b"\n")})
    path.write_bytes(
        local_cache.pack({key: replace(e, observation=change(e.observation)) for key, e in entries.items()})
    )
    for stamp in path.parent.glob("passed-*"):
        stamp.unlink()


def test_the_simulator_and_the_driver_check_each_other(sandbox):
    def wrong(outputs):
        return replace(outputs, hashes=["0" * 64]) if hasattr(outputs, "hashes") else outputs

    sandbox.write(project(COPY, "x")).edit(K, "reference: reference.py:want", "").passes("update-golden")
    other = clone(sandbox, "other")
    shutil.copytree(sandbox.root / ".wgslock", other.root / ".wgslock")
    forge(sandbox, "observations", wrong)
    ran = sandbox.fails()
    assert ran.kinds == {"mismatch"} and "the runtime or its driver is at fault" in ran.text
    forge(other, "simulations", lambda simulation: replace(simulation, outputs=wrong(simulation.outputs)))
    assert [(each["kind"], each["adapter"]) for each in other.fails().findings] == [("mismatch", "the simulator")]


def test_a_saved_finding_is_the_fresh_one_even_after_its_template_is_renamed(sandbox, tmp_path):
    cold = sandbox.write(NO_BARRIER).fails("update-golden")
    (finding,) = cold.findings
    assert finding["kind"] == "race" and {each["line"] for each in finding["locations"]} == {7, 8}
    assert cold.text.count(f"{S}:{finding['line']}:") == 1
    assert sandbox.fails("update-golden").findings == cold.findings
    page = page_of(sandbox, tmp_path)
    assert page.count('<span class="marked">') == 2 and "y[i] = tile[63u - lane];" in page
    (sandbox.root / S).rename(sandbox.root / "templates/new.wgsl.jinja")
    (moved,) = sandbox.edit(K, "k.wgsl", "new.wgsl").fails("update-golden").findings
    assert (moved["file"], moved["line"]) == ("templates/new.wgsl.jinja", finding["line"])


@pytest.fixture
def two_outputs(sandbox):
    """The first pass writes y. The second only reads it, and writes z."""
    passes = """    passes:
      - {id: fill, shader: k.wgsl.jinja, bindings: [x, y], dispatch: {x: 2}}
      - {id: again, shader: z.wgsl.jinja, bindings: [y, z], dispatch: {x: 2}}"""
    files = project(COPY, "x, 'z': x * 0", passes=passes)
    sandbox.write(files | {"templates/z.wgsl.jinja": files[S].replace("y[i] = x[i]", "z[i] = y[i] & 0")})
    sandbox.edit(K, "variants:", "  z: {dtype: int32, shape: shapes.x}\nvariants:").passes("update-golden")
    return sandbox.edit(S, "y[i] = x[i]", "let off = i32(i == 66u);\n  y[i] = x[i] + off")


def test_a_mismatch_names_its_writer_and_trace_follows_that_thread(two_outputs):
    (finding,) = two_outputs.fails("verify-golden").findings
    where = finding["file"], finding["line"], finding["locations"][0]["pass"], finding["workgroup"], finding["thread"]
    assert where == (S, 8, "fill", [1, 0, 0], [2, 0, 0])
    ran = two_outputs.passes(*shlex.split(finding["trace"])[1:])
    assert "off = 1" in ran.text and "i = 66" in ran.text and ran.report["partial"]
    assert "z[0]" in two_outputs.passes("trace", "--pass", "again").text
    for flags, says in [
        (["--pass", "agian"], "Did you mean `again`"),
        (["--thread", "64"], "there is no thread [64, 0, 0]"),
        (["--workgroup", "1,x"], "whole numbers"),
        (["--slice", "1"], "has no slice 1"),
    ]:
        assert says in two_outputs.fails("trace", *flags, code=2).text
    (finding,) = two_outputs.edit(K, "reference: reference.py:want", "").fails("verify-golden").findings
    assert finding["file"] == S and finding["locations"][0]["label"] == "pass fill is the last that writes `y`"
    assert f"{S}:8: the shader cannot be read" in two_outputs.edit(S, "y[i] =", "y[i] ==").fails("trace", code=2).text


def test_adding_into_an_uncleared_word_is_not_told_to_hide_it(sandbox):
    body = "if (i < N) { {% if first %}t[i] += x[i];{% else %}y[i] = t[i];{% endif %} }"
    ran = sandbox.write(project(body, "x", passes=TWO_PASSES)).fails("update-golden")
    assert ran.kinds == {"unwritten"} and "an earlier pass that clears it" in ran.text and "init: zero" not in ran.text


@pytest.mark.parametrize(("kept", "kinds"), [("i > 0u", {"race"}), ("i == 1050000u", {"race"}), ("false", set())])
def test_over_a_million_racing_reads_are_followed(sandbox, kept, kinds):
    shader = f"""
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        var<workgroup> tile: array<u32, 256>;
        @compute @workgroup_size(256)
        fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) t: u32) {{
          let i = g.x;
          tile[t] = i;
          y[i] = select(i, tile[t ^ 1u], {kept});
        }}"""
    kernel = """
        outputs: {y: {dtype: uint32, shape: [1075200]}}
        variants: [{passes: [{shader: k.wgsl, dispatch: {x: 4200}}]}]
        cases: [{name: large}]"""
    ran = sandbox.write({"k.wgsl": shader, "variants/k.yaml": kernel}).run("update-golden")
    assert ran.kinds == kinds and (kinds or ran.counts["simulated"] == 1)
