"""One kernel on one adapter and the simulator: joins what the runner observes to what golden/ holds."""

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from wgslock.base.options import Options
from wgslock.golden.cases import GoldenCase, GoldenKernel
from wgslock.golden.judgement import HAZARDS, Judgement, unfinished
from wgslock.golden.verdict import Verdict
from wgslock.golden.writers import Writers
from wgslock.gpu.adapters import SIMULATOR, Target
from wgslock.gpu.fitness import obstacle
from wgslock.model.findings import Kind
from wgslock.model.jobs import Comparison
from wgslock.model.observations import Extent, Failure, Observation, Outputs, Simulation, Wanted
from wgslock.model.plan import Run
from wgslock.runner.run_work import RunWork
from wgslock.runner.simulation_work import SimulationWork
from wgslock.runner.tasks import Task

_DIAGNOSED = 4  # distinct wrong results of a case that are executed again, to find their wrong elements


class KernelCheck:
    """`proved` holds the proofs (see `GoldenKernel.proofs`) that `--since` takes on trust."""

    def __init__(
        self,
        golden: GoldenKernel,
        cases: list[GoldenCase],
        target: Target,
        options: Options,
        proved: Collection[str] = (),
    ) -> None:
        self.golden, self.cases, self.plan, self.kernel = golden, cases, golden.plan, golden.plan.kernel
        self.target, project, keyed = target, golden.ledger.project, [case.keyed for case in cases]
        with_shared = not golden.accepting  # a record comes only from what this machine executed
        self.work = RunWork(project, self.plan, keyed, target.identity, options, with_shared=with_shared)
        self.simulations = SimulationWork(project, self.plan, keyed, options, with_shared=with_shared)
        self.writers = Writers(self.simulations)
        profiles = self.plan.profiles_by_name()
        self._obstacle_under = cache(lambda profile, needs: obstacle(target, profiles[profile], needs))
        for case in cases if proved and not (options.afresh or options.simulate) else ():
            keys, proofs = self.work.keys[case.name], golden.proofs(case)
            trusted = {
                at for at, proof in enumerate(proofs) if proof in proved and keys[at] not in self.work.cache.known
            }
            self.work.trusted[case.name] = self.simulations.trusted[case.name] = trusted
        self.apply_simulations()

    def with_cases(self, cases: list[GoldenCase]) -> "KernelCheck":
        return KernelCheck(self.golden, cases, self.target, self.work.options)

    def is_complete(self) -> bool:
        return self.simulations.is_complete() and self.work.is_complete()

    def apply_simulations(self) -> None:
        """Tells the device's work which runs need no guards, and which the simulator takes over."""
        for case in self.work.cases:
            if failure := self.simulations.case_failures.get(case.name):
                self.work.cache.known[case.wanted_key] = failure
            for at, run in enumerate(case.case.runs):
                simulation = self.simulations.simulation(case, at)
                if at not in self.work.trusted[case.name] and (reason := self._obstacle(run, simulation)):
                    self.simulations.lift_budget(case, at)
                    self.work.stand_in(case, at, reason, _in_place_of_a_device(self.simulations.simulation(case, at)))
                elif simulation and simulation.extent is Extent.WHOLE:
                    self.work.unguarded[case.name].add(at)
                    # With no finding, guards cannot change its outputs. A software driver is slow to compile.
                    if not (simulation.failures or self.target.hardware):
                        self.work.may_borrow_guards[case.name].add(at)

    def _obstacle(self, run: Run, simulation: Simulation | None) -> str:
        """Why the adapter can execute a run under none of its profiles. Only a simulation tells what the run needs."""
        if self.target == SIMULATOR:
            return "`--runtime simulator` asks for it"
        if not simulation:
            return ""
        obstacles = [self._obstacle_under(name, tuple(simulation.needs)) for name in run.profiles]
        return obstacles[0] if all(obstacles) else ""

    def verdict(
        self, case: GoldenCase, observations: Mapping[str, Observation] | None = None, without: Collection[int] = ()
    ) -> Verdict:
        """On the device alone, by the observations in the cache unless others are given."""
        skipped = self.work.trusted[case.name].union(without)
        keys = {at: key for at, key in enumerate(self.work.keys[case.name]) if at not in skipped}
        return Verdict(case, keys, observations or self.work.cache.known, accepting=self.golden.accepting)

    def judgement(self, case: GoldenCase) -> Judgement:
        positions = [at for at in range(len(case.case.runs)) if at not in self.work.trusted[case.name]]
        return Judgement(
            case,
            lambda without: self.verdict(case, without=without),
            {at: self.simulations.simulation(case.keyed, at) for at in positions},
            self.work.stand_ins[case.name],
            self.plan.known,
            accepting=self.golden.accepting,
            must_be_whole=self.work.options.simulate == "all",
        )

    def writer_tasks(self) -> Iterator[Task]:
        """Tasks that find the line behind each first wrong element. They follow `diagnosis_tasks`."""
        return self.writers.tasks((case, self.judgement(case)) for case in self.cases)

    def diagnosis_tasks(self) -> Iterator[Task]:
        """Tasks that find the wrong elements behind wrong hashes. A run is first executed for its hashes alone."""
        for case in self.cases:
            verdict = self.verdict(case)
            if verdict.outputs and self.work.lacks_wanted(case.keyed):
                # Every run was refused in the job that was to ask the oracles.
                yield self.work.outputs_task(case.keyed, _one_per_result(verdict.outputs), Comparison.ORACLES)
                continue
            wrong = {at: verdict.outputs[at] for at in verdict.wrong_runs}
            diagnosed = [each.hashes for each in wrong.values() if verdict.has_current_differences(each)]
            positions = _one_per_result({at: each for at, each in wrong.items() if each.hashes not in diagnosed})
            if not positions or verdict.case_failure:
                continue
            if any(map(verdict.is_refuted_by_an_oracle, wrong.values())):
                yield self.work.outputs_task(case.keyed, positions, Comparison.ORACLES)
            elif right := verdict.right_runs:
                yield self.work.outputs_task(case.keyed, [right[0], *positions], Comparison.FIRST_RUN)

    def adopt(self, shared: Mapping[str, Observation]) -> None:
        """Take observations from a shared cache, for the cases that pass with them.

        A failure is always this machine's own, so a damaged or stale cache cannot cause one.
        """
        known, adopted = self.work.cache.known, dict[str, Observation]()
        for case in self.cases:
            keys = self.work.keys_with_wanted(case.keyed)
            new = {key: shared[key] for key in keys if key in shared and key not in known}
            if new and all(_fits(case, key, each) for key, each in new.items()):
                findings = self.verdict(case, ChainMap(new, known)).findings()
                if all(finding["kind"] == Kind.LEFT_OUT for _, finding in findings):
                    adopted |= new
        self.work.cache.adopt(adopted)

    def shareable(self) -> dict[str, Observation]:
        """The observations that the passing cases rest on, in a form that does not depend on how jobs were divided."""
        known = self.work.cache.known
        passing = [case for case in self.cases if not self.verdict(case).findings()]
        found = {key: known[key] for case in passing for key in self.work.keys_with_wanted(case.keyed) if key in known}
        for case in passing:
            for at in self.work.stand_ins[case.name]:
                found.pop(self.work.keys[case.name][at], None)
        return {
            key: replace(each, compared_with="") if isinstance(each, Outputs) else each for key, each in found.items()
        }

    def adopt_simulations(self, shared: Mapping[str, Observation]) -> None:
        """As `adopt`, for those that found nothing, and that give the record's hashes if they give any."""
        self.simulations.cache.adopt(
            {
                key: shared[key]
                for case in self.cases
                for at, key in enumerate(self.simulations.keys[case.name])
                if key in shared and not self.simulations.simulation(case.keyed, at) and is_clean(case, shared[key])
            }
        )
        self.apply_simulations()

    def shareable_simulations(self) -> dict[str, Observation]:
        known = self.simulations.cache.known
        keys = ((case, key) for case in self.cases for key in self.simulations.keys[case.name] if key in known)
        return {key: known[key] for case, key in keys if is_clean(case, known[key])}


def is_clean(case: GoldenCase, observation: Observation) -> bool:
    if not isinstance(observation, Simulation) or observation.failures or observation.extent is Extent.NONE:
        return False
    if not observation.outputs:
        return observation.extent is Extent.SAMPLED and not observation.transient
    recorded, expectations = (case.record or {}).get("sha256", ()), case.case.expectations
    wanted = [None if each.bounded else digest for each, digest in zip(expectations, recorded, strict=False)]
    return observation.outputs.hashes == wanted and not observation.outputs.beyond_tolerance


def _in_place_of_a_device(simulation: Simulation | None) -> Outputs | Failure | None:
    if not simulation:
        return None
    if simulation.outputs and not any(each.kind in (Kind.LIMIT, Kind.INPUT_CHANGED) for each in simulation.failures):
        return simulation.outputs
    if faults := [each for each in simulation.failures if each.kind not in HAZARDS]:
        return faults[0]
    return unfinished(simulation, "nothing else executes it here")


def _one_per_result(outputs: dict[int, Outputs]) -> list[int]:
    return list({tuple(each.hashes): at for at, each in outputs.items()}.values())[:_DIAGNOSED]


def _fits(case: GoldenCase, key: str, observation: Observation) -> bool:
    """Whether an observation is of the type that its key calls for, with a hash for each output."""
    count = len(case.case.outputs)
    if key == case.keyed.wanted_key:
        return isinstance(observation, Wanted) and all(len(each) == count for each in observation.by_oracle.values())
    return isinstance(observation, Outputs) and len(observation.hashes) == count
