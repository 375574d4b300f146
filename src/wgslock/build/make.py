"""Builds one kernel: its plan, and every file of its build folder."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from msgspec import msgpack

from wgslock.base.errors import plural
from wgslock.base.files import key, save_sealed
from wgslock.base.ledger import Ledger, Stamp
from wgslock.base.project import ProjectConfig
from wgslock.build import folder, metadata
from wgslock.build.digests import DIGESTS, digest, format_digests
from wgslock.build.freshness import Built, build_settings
from wgslock.build.index import format_index
from wgslock.build.package import Packager
from wgslock.build.source_map import save_source_map
from wgslock.kernels.planning.planner import Planner
from wgslock.kernels.planning.shaders import Shaders
from wgslock.kernels.reading.kernel import Kernel, read_kernel
from wgslock.model.findings import Finding, Kind, Outcome, plain
from wgslock.model.plan import Plan


@dataclass
class BuildFiles:
    """A kernel's build, in memory."""

    plan: Plan
    shaders: Shaders
    files: dict[str, bytes]  # all but metadata.json
    digests: dict[str, bytes]
    metadata: dict[str, Any] | None
    outcome: Outcome
    unloadable: str


def make(ledger: Ledger, name: str, file: str, *, traced: bool = False) -> BuildFiles:
    """Build a kernel in memory. Nothing is written."""
    kernel = read_kernel(ledger, name, file)
    planner = Planner(ledger, kernel, traced=traced)
    plan, texts = planner.plan(), planner.shaders.texts
    if kernel.spec.capture:
        from wgslock.build.captured import with_captured_shaders

        plan, texts = with_captured_shaders(ledger, plan, kernel.spec.capture)
    outcome = _outcome(kernel, plan)
    files = {folder.INDEX: format_index(plan, folder.index_header(name))}
    package_metadata, unloadable = None, ""
    if any(planner.shaders.is_preprocessed(pass_) for pass_ in kernel.all_passes()):
        unloadable = "no Hub package is built: its shaders need `render`, or a preprocessor other than Jinja"
    elif kernel.names.python.functions:
        unloadable = "no Hub package is built: a derive needs the project's Python"
    elif not plan.locked:
        package = Packager(ledger, planner)
        files |= {f"webgpu/{name}": data for name, data in package.files.items()}
        listed = {name: digest(data) for name, data in package.files.items()}
        package_metadata = metadata.describe(
            kernel.op_id, kernel.spec.version, kernel.spec.license, listed, package.variants
        )
        if package.obstacles:
            unloadable = f"the Hub's runtime could not load its package: {', '.join(package.obstacles)}"
    digests = {name: sha256(data).digest() for name, data in files.items()}
    for shader, text in texts.items():
        files[f"wgsl/{shader}"] = text
        digests[f"wgsl/{shader}"] = plan.shaders[shader].sha256
    files[DIGESTS] = format_digests(digests)
    digests[DIGESTS] = sha256(files[DIGESTS]).digest()
    return BuildFiles(plan, planner.shaders, files, digests, package_metadata, outcome, unloadable)


def case_notes(plan: Plan) -> list[str]:
    """Names each case that is not run, or that has no reference."""
    notes = [f"case {name} is not run: {reason}" for name, reason in plan.skipped.items()]
    notes += [f"case {case.name} is not run: only untested variants accept it" for case in plan.cases if not case.runs]
    notes += [
        f"case {case.name} is held only to agreement between its variants: {case.unjudged}"
        for case in plan.cases
        if case.unjudged
    ]
    return notes


def _outcome(kernel: Kernel, plan: Plan) -> Outcome:
    """The build's counts and notes, and a finding for each variant that no run would test."""
    runs = [run for case in plan.cases for run in case.runs]
    dispatching = [run for run in runs if not all(step.skipped for step in run.steps)]
    reached = {variant for run in dispatching for variant, _ in run.names()} | set(plan.untested)
    findings = []
    for variant in kernel.variants:
        if variant.id in reached:
            continue
        file, line = variant.place.locate()
        message = "no run dispatches this variant. Add a case that it accepts, or give a reason under `untested`."
        findings.append(
            Finding(kind=Kind.UNTESTED, kernel=kernel.name, variant=variant.id, message=message, file=file, line=line)
        )
    if not runs and not plan.locked and not findings:
        message = "every variant or case is left out, so nothing would run. Add a case, or shorten `untested`."
        findings.append(Finding(kind=Kind.UNTESTED, kernel=kernel.name, message=message, file=plan.file))
    notes = case_notes(plan)
    unused_shaders = set(plan.shaders) - {step.shader for run in runs for step in run.steps if not step.skipped}
    if plan.locked and not plan.captured:
        notes.append(f"{plural(len(plan.locked), 'locked file')}: digested, and not executed")
    elif unused_shaders and not plan.captured:
        notes.append(f"{plural(len(unused_shaders), 'shader')} built and not executed: no run dispatches them")
    tensors = [*kernel.spec.inputs.items(), *kernel.spec.outputs.items()]
    waived = [name for name, port in tensors if not port.guard]
    waived += [scratch.id for variant in kernel.variants for scratch in variant.spec.intermediates if not scratch.guard]
    notes += [f"`{name}` waives its guard: access past its end is not checked" for name in dict.fromkeys(waived)]
    counts = {"cases": len(plan.cases), "runs": len(runs), "shaders": len(plan.shaders), "pruned": plan.pruned}
    return Outcome(counts=counts, findings=findings, notes=notes, untested=plan.untested, skipped=plan.skipped)


def build(project: ProjectConfig, name: str, file: str, commit: str | None, *, traced: bool) -> Built:
    """Build a kernel into its folder, writing only the files that differ. `traced` saves its source map too."""
    state, settings = folder.state_folder(name), build_settings(project, file)
    previous = Stamp(project, f"{state}/build", settings)
    ledger = Ledger(project)
    made = make(ledger, name, file, traced=traced)
    if traced and made.outcome["counts"]["runs"]:
        save_source_map(ledger, made.plan, made.shaders)
    sources = [path for path, (_, found) in ledger.files.items() if found and not path.startswith(".wgslock/")]
    if made.metadata:
        data = metadata.with_provenance(made.metadata, commit, metadata.is_dirty(project, commit, sources))
        made.files[metadata.METADATA] = data
        made.digests[metadata.METADATA] = sha256(data).digest()
    build_folder = f"{project.build}/{name}"
    on_disk = {path: sha for path, (_, sha) in previous.files.items() if path not in previous.touched}
    intact = {path for path, sha in made.digests.items() if on_disk.get(f"{build_folder}/{path}") == sha}
    written = folder.fill(project, name, made.files, intact)
    ledger.record_output(build_folder, made.digests)
    encoded = msgpack.encode(made.plan)
    save_sealed(project.state / state / "plan", encoded)
    built = Built(
        outcome=made.outcome | {"findings": list(map(plain, made.outcome["findings"]))},
        unloadable=made.unloadable,
        plan=key(encoded),
        digests=made.digests[DIGESTS],
        runtime=made.plan.runtime,
        captured=made.plan.captured,
        commit=commit,
        metadata=made.metadata,
        sources=sources,
        written=0,
    )
    ledger.stamp(f"{state}/build", settings, built)
    built["written"] = written
    return built
