"""`coverage`, and the percentage on the gate's line."""

import shutil

import pytest
from corpus import COPY, K, R, S, project
from support import Sandbox

INCLUDED = "templates/helpers.wgsl.jinja"
BODY = """if (i >= N) { return; }
  var v = x[i];
{% if N > 1000 %}
  // a comment is no code
  v = huge(v);
{% endif %}
  if (v > 100) {
    v = 100;
  }
  for (var k = 0u; k < 1u; k++) {
    v += 0{% if N > 1000 %} + 1{% endif %};
  }
  switch (i % 2u) {
    case 0u, 1u: { v = twice(v); }
    default: { }
  }
  y[i] = v;""".replace("N > 1000", "numel(shapes.x) > 1000")
HELPERS = """fn twice(v: i32) -> i32 {
  return 2 * v;
}
fn uncalled() -> i32 {
  return 1;
}
{% macro unused() %}
fn never() {}
{% endmacro %}
"""
GAPS = {
    "v = huge(v);": "never rendered",
    "if (v > 100) {": "the condition is never true",
    "v = 100;": "never executed",
    "for (var k = 0u; k < 1u; k++) {": "the loop never repeats",
    "v += 0{% if numel(shapes.x) > 1000 %} + 1{% endif %};": "a part of the line is never rendered",
    "default: { }": "this case is never taken",
    "return 1;": "never executed",
    "fn never() {}": "never rendered",
}


def gaps(ran):
    """What is said of each line, by its text."""
    files = ran.report["coverage"]["files"].values()
    return {file["source"].split("\n")[gap["line"] - 1].strip(): gap["text"] for file in files for gap in file["gaps"]}


@pytest.fixture(scope="module")
def _gappy(tmp_path_factory):
    files = project(BODY, "2 * x", top='{% include "helpers.wgsl.jinja" %}') | {INCLUDED: HELPERS}
    files[K] = files[K].replace("[70]}", "[70], dist: randint, min: 0, max: 9}")
    files[K] += "  - {name: two, inputs: {x: {shape: [64], dist: randint, min: 0, max: 9}}}\n"
    made = Sandbox(tmp_path_factory.mktemp("gappy")).write(files)
    made.passes("update-golden")
    return made.root


@pytest.fixture
def gappy(_gappy, tmp_path):
    return Sandbox(shutil.copytree(_gappy, tmp_path / "project"))


def test_each_kind_of_gap_is_listed_at_its_line(gappy):
    ran = gappy.passes("coverage")
    assert gaps(ran) == GAPS
    assert f"{INCLUDED}:5: never executed\n    return 1;" in ran.text
    assert (ran.report["coverage"]["executed"], ran.report["coverage"]["lines"]) == (10, 14)
    included = next(part for part in gappy.read("build/_reports/lcov.info").split("TN:\n") if INCLUDED in part)
    assert included.split() == f"SF:{INCLUDED} BRF:0 BRH:0 DA:2,1 DA:5,0 DA:8,0 LF:3 LH:1 end_of_record".split()


def test_a_minimum_is_held_through_doit_too(gappy):
    gappy.passes("coverage", "--min", "71")
    assert gappy.fails("coverage", "--min", "72").kinds == {"weak-cases"}
    gappy.fails("coverage", "--min", "101", code=2)
    assert not (gappy.root / "build/_reports/lcov.info").exists()
    gappy.write({"dodo.py": "from wgslock.tasks import *\n"})
    assert "10 of 14 lines" in gappy.fails("coverage:k", "--min", "100", program="doit").text


def test_a_filter_counts_only_its_runs(gappy):
    assert gaps(gappy.passes("coverage", "--case", "two"))["if (i >= N) { return; }"] == "the condition is never true"


def test_the_gate_gives_the_percentage_of_the_sources_as_they_are(gappy):
    assert "71.4% of lines covered" in gappy.passes().text
    assert "71.4% of lines covered" in gappy.passes().text
    gappy.edit(INCLUDED, "fn never() {}\n", "fn never() {}\nfn nor_this() {}\n")
    assert gappy.passes("verify-golden").report["kernels"]["k"]["coverage"]["lines"] == 15


@pytest.mark.parametrize("commands", [["verify-golden"], ["build", "verify-golden"]])
def test_the_gate_renders_again_for_the_percentage_only_after_a_plain_build(sandbox, commands):
    hook = """def render(path, values):
    print("rendering")
    return path.read_text(), []
"""
    files = project(COPY, "x")
    sandbox.write(files).passes("update-golden")
    shader = next((sandbox.root / "build/k/wgsl").iterdir()).read_text()
    sandbox.write({K: files[K] + "render: hook.py:render\n", S: shader, "hook.py": hook})
    printed = "".join(sandbox.passes(command).text for command in commands)
    assert "100% of lines covered" in printed
    assert printed.count("rendering") == len(commands)
    printed = sandbox.write({R: files[R] + "\n# edited\n"}).passes("verify-golden").text
    assert "100% of lines covered" in printed
    assert "rendering" not in printed


def test_shards_merge_to_the_whole_percentage(gappy):
    gappy.edit(S, "{ return; }", "{\n return;\n}").passes("update-golden")  # a line that only one case reaches
    for shard in (1, 2):
        assert "covered" not in gappy.passes("--shard", f"{shard}/2").text
        gappy.write({f"reports/{shard}/report.json": gappy.read("build/_reports/report.json")})
    assert "73.3% of lines covered" in gappy.passes("merge-reports", "reports").text


def test_a_shared_line_is_covered_by_any_kernel(sandbox):
    files = project("{% if first %}\n" + COPY + "\n{% else %}\nif (i < N) { y[i] = x[i] + 0; }\n{% endif %}", "x")
    files["variants/other.yaml"] = files[K] + "derive: {first: false}\n"
    files[K] += "derive: {first: true}\n"
    sandbox.write(files).passes("coverage", "--min", "100")
    assert gaps(sandbox.passes("coverage", "k")) == {"if (i < N) { y[i] = x[i] + 0; }": "never rendered"}


DIRECTIVES = """@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
#define SIZE 64
/* a comment
   of two lines */
@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var v = x[id.x];
#ifdef DOUBLED
  v *= 2;
  y[id.x] = v + v;
#else
  y[id.x] = v;
#endif
}
"""
RENDER = """
def render(path, values):
    before, _, rest = path.read_text().replace("#define SIZE 64", "").partition("#ifdef")
    return (before + rest.partition("#else")[2].replace("#endif", "")).replace("SIZE", "64"), []
"""


def test_preprocessed_sources(sandbox):
    ways = {
        "directives": ("a.wgsl", DIRECTIVES, ""),
        "script": ("b.js", f"import {{ run }} from 'host';\nexport const code = `\n{DIRECTIVES}`;\nrun(code);\n", ""),
        "hook": ("c.wgsl", DIRECTIVES, "render: reference.py:render"),
    }
    for name, (file, text, more) in ways.items():
        files = project("", "x", n=64, kernel=more, passes=f"    passes: [{{shader: {file}, dispatch: {{x: 1}}}}]")
        sandbox.write({f"variants/{name}.yaml": files[K], f"templates/{file}": text, R: files[R] + RENDER})
    files = sandbox.passes("coverage").report["coverage"]["files"]
    found = {name: (file["executed"], file["never_executed"], file["never_rendered"]) for name, file in files.items()}
    assert found == {
        "templates/a.wgsl": ([8, 13], [], [10, 11]),
        "templates/b.js": ([10, 15], [], [12, 13]),
        "templates/c.wgsl": ([8, 13], [], [10, 11]),
    }


def test_complete_cases_have_no_gap(sandbox):
    body = """if (i >= N) { return; }
  var v = vec2(0);
  var k = 0;
  loop {
    const one = 1;
    v.xy = vec2(x[i], one);
    continuing {
      k++;
      break if k == 2;
    }
  }
{% set store %}
y[i] =
  v.x;
{% endset %}
  if (i % 2u == 0u) {
    {{ store | trim | indent(4) }}
  } else if (i % 4u == 1u) {
    {{ store | replace("\\n", " ") }}
  } else {
    y[i] = x[i];
  }"""
    drawing = "@fragment fn shade() -> @location(0) vec4f {\n  return vec4f();\n}"
    assert not gaps(sandbox.write(project(body, "x", top=drawing)).passes("coverage", "--min", "100"))
