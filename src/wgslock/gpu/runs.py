"""Brings a job's runs onto their devices, for observing and for timing alike."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from wgslock.data.storage import Array
from wgslock.gpu.device import Device
from wgslock.gpu.job import Fault, Job, Seen
from wgslock.gpu.programs import Program, prepare
from wgslock.gpu.stage import Stage, tensors_of
from wgslock.plan.model import Run

Event = tuple[str, Seen | None]  # a key and its observation; with None, work on that key begins
Open = Callable[[str], Device]  # the device for a profile's name
Ready = dict[str, tuple[Run, list[Program]]]  # by key


def prepared(job: Job, *, guarded: bool) -> Generator[Event, None, Ready]:
    """Reports the runs that exceed a profile, and returns the others."""
    ready: Ready = {}
    for key, run in zip(job.keys, job.call.runs, strict=True):
        tensors, profiles = tensors_of(job.call, run), [job.profiles[name] for name in run.profiles]
        try:
            ready[key] = run, [prepare(s, job.texts[s.shader], tensors, profiles, guarded=guarded) for s in run.steps]
        except Fault as fault:
            yield key, fault.seen
    return ready


def staged(job: Job, open_: Open, ready: Ready, contents: dict[str, Array]) -> Iterator[tuple[Stage, Ready]]:
    """A stage for each profile, with the runs that execute on it."""
    for profile in dict.fromkeys(run.profiles[0] for run, _ in ready.values()):
        group = {key: entry for key, entry in ready.items() if entry[0].profiles[0] == profile}
        programs = [program for _, programs in group.values() for program in programs]
        with closing(Stage(open_(profile), job.call, contents, programs)) as stage:
            yield stage, group


def failure(error: Exception) -> Seen:
    """What a Fault or a runtime's error says of a run."""
    if isinstance(error, Fault):
        return error.seen
    gist = " ".join(str(error).split()).removeprefix("Validation Error Caused by: ")[:600].rstrip(".")
    return Seen(fault="launch", message=f"the runtime rejects the launch: {gist}. Match the bindings to the shader.")
