"""Plans a draft as any kernel file, and executes it on the simulator."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wgslock.base.errors import Problem
from wgslock.base.ledger import Ledger
from wgslock.cases.drafting.kernel_text import Draft, kernel_text
from wgslock.data import storage
from wgslock.data.case_data import CaseSlice
from wgslock.kernels.planning.planner import Planner
from wgslock.kernels.reading.kernel import read_kernel
from wgslock.model.findings import Kind
from wgslock.model.jobs import SimulationJob
from wgslock.model.observations import Extent, Fault, Simulation
from wgslock.model.reach import unpack_numbers
from wgslock.runner.keys import CaseKeyer
from wgslock.simulator.core.hooks import Watcher
from wgslock.simulator.core.memory import Access, Memory, scatter
from wgslock.simulator.execution import output_bytes
from wgslock.simulator.inspection import inspect
from wgslock.simulator.launches import check_run
from wgslock.simulator.observe import simulate
from wgslock.wgsl.numerics.values import Array, Value, uniform

_FILE = "draft.yaml"
_BUDGET = 1e8


class Score(NamedTuple):
    """Compared from left to right. More is better."""

    executes: bool = False
    writes: bool = False
    soundness: int = 0  # 0, less one for each hazard
    is_finite: bool = False
    variety: int = 0  # the distinct values that it writes, up to three
    coverage: int = 0  # in twentieths of its lines
    has_no_gaps: bool = False
    volume: int = 0  # the bit length of the bytes that it writes, up to that of a modest output

    @property
    def is_usable(self) -> bool:
        return self.writes and not self.soundness and self.is_finite


@dataclass
class Trial:
    score: Score = field(default_factory=Score)
    ends: dict[str, int] = field(default_factory=dict)  # how far each buffer is accessed, in bytes
    written: dict[str, Array] = field(default_factory=dict)  # for each byte of a buffer
    problem: str = ""


class _Footprint(Watcher):
    def __init__(self) -> None:
        self.trial = Trial()

    def watches(self, memory: Memory) -> bool:
        return bool(memory.resource)

    def load(self, access: Access, value: Array) -> Value:
        assert access.memory.resource
        name, last = access.memory.resource.name, int(np.where(access.mask, access.offsets, -1).max())
        self.trial.ends[name] = max(self.trial.ends.get(name, 0), (last + 1) * access.width)
        return value

    def store(self, access: Access, value: Value) -> Value:
        assert access.memory.resource
        name, written = access.memory.resource.name, self.trial.written
        if name not in written:
            written[name] = np.zeros(access.memory.size, np.uint8)
        words = written[name].view(f"i{access.width}")
        scatter(words, access.offsets, uniform(-1, words.dtype), access.mask)
        return self.load(access, value)


def _jobs(ledger: Ledger, draft: Draft) -> list[SimulationJob]:
    ledger.provide(_FILE, kernel_text(draft).encode())
    planner = Planner(ledger, read_kernel(ledger, "draft", _FILE))
    plan = planner.plan()
    shaders, keyer = {name: text.decode() for name, text in planner.shaders.texts.items()}, CaseKeyer(ledger, plan)
    return [
        SimulationJob(
            key="",
            setup=keyer.keyed(case).setup,
            runs={str(at): run for at, run in enumerate(case.runs)},
            budgets={str(at): 4 * _BUDGET for at in range(len(case.runs))},
            shaders=shaders,
            profiles=plan.profiles_by_name(),
            timeout=1,
            runtime=plan.runtime,
        )
        for case in plan.cases
    ]


def attempt(ledger: Ledger, draft: Draft) -> Trial:
    """Executes the first run of a draft's first case."""
    try:
        job = _jobs(ledger, draft)[0]
        contents = CaseSlice(job.setup, 0).initial_bytes()
        launch, footprint = check_run(job, job.runs["0"]).launch(contents, _BUDGET), _Footprint()
    except Problem as problem:
        return Trial(problem=problem.message)
    except Fault as fault:
        return Trial(problem=fault.failure.message)
    try:
        inspection, trial = inspect(launch, lambda *_: [{}], watchers=[footprint]), footprint.trial
    except Exception as error:  # most likely invalid WGSL, which the gate has a compiler explain
        return Trial(problem=f"it cannot be simulated ({type(error).__name__}). `wgslock check-dawn` may say why.")
    if not inspection.execution.whole:
        return Trial(problem="it takes too long to simulate.")
    changed, is_finite = [], True
    for tensor, data in zip(job.case.outputs, output_bytes(launch, inspection.execution), strict=True):
        words, before = (each[: len(data) // 2 * 2].view(np.uint16) for each in (data, contents[tensor.name]))
        changed.append(words[words != before])
        leaves = (values for _, values in storage.leaves(storage.decode(tensor, data)))
        is_finite &= all(np.isfinite(values).all() for values in leaves if values.dtype.kind == "f")
    written = np.concatenate(changed)
    executed = sum(len(unpack_numbers(reach.executed_lines)) for reach in inspection.reach)
    statements = sum(len(unpack_numbers(reach.statement_lines)) for reach in inspection.reach)
    trial.score = Score(
        executes=True,
        writes=bool(len(written)),
        soundness=-len(inspection.hazards) if len(written) else 0,  # or writing nothing would look like progress
        is_finite=is_finite,
        variety=min(3, len(np.unique(written))),
        coverage=20 * executed // max(1, statements),
        has_no_gaps=all(flags[: trial.ends[name]].all() for name, flags in trial.written.items()),
        volume=min(written.nbytes, 2 * draft.sizes[0]).bit_length(),
    )
    if inspection.hazards:
        trial.problem = inspection.hazards[0].message
    elif not trial.score.is_usable:
        trial.problem = "it writes a NaN or an infinity." if trial.score.writes else "it writes nothing."
    return trial


def fault_of(ledger: Ledger, draft: Draft) -> str:
    """What the gate's simulator would find in any of a draft's runs, but for a missing tolerance. Empty if nothing."""
    try:
        for job in _jobs(ledger, draft):
            simulations = [each for _, each in simulate(job) if isinstance(each, Simulation)]
            for simulation in simulations:
                for failure in simulation.failures:
                    if failure.kind != Kind.UNPORTABLE or not failure.details.get("tolerances"):
                        return failure.message
                if simulation.extent is not Extent.WHOLE:
                    return "it takes too long to simulate."
            if any(each.outputs != simulations[0].outputs for each in simulations):
                return "its outputs depend on the workgroup size."
    except Problem as problem:
        return problem.message
    return ""
