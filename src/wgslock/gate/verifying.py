"""The start of verification, and all of it for a no-op: a kernel that passed, and has not changed, is not loaded."""

from wgslock.base.errors import BadInput
from wgslock.base.ledger import Stamp
from wgslock.build.freshness import Built
from wgslock.gate import remembered
from wgslock.gate.building import build_kernels, check_orphans
from wgslock.gate.session import Session
from wgslock.gpu.adapters import Target, needs_validation


def build_and_verify(session: Session) -> None:
    # `watch` puts its first failure before all else, and a failing kernel needs no source map.
    traced = not (session.options.narrowed or session.shows_first_failure)
    built = build_kernels(session, traced=traced, to_verify=True)
    check_orphans(session)
    verify(session, built)


def verify(session: Session, built: dict[str, Built]) -> None:
    options = session.options
    if options.cache_write and not options.cache:
        raise BadInput("`--cache-write` has nowhere to write. Add `--cache URL`.")
    is_whole = not (options.narrowed or options.shard)
    session.report.partial |= not is_whole
    may_recall = is_whole and not (options.afresh or options.cache_write or options.simulate)

    def recall(kernel: str, memo: remembered.Memo, adapter: str | None = None) -> bool:
        stamp = Stamp(session.project, *memo)
        session.files_read.append(stamp.files)
        if may_recall and not stamp.stale:
            session.report.add(kernel, stamp.value, adapter)
            return True
        return False

    runnable = {name: each for name, each in built.items() if each["outcome"]["counts"]["runs"]}
    runtimes = dict.fromkeys(each["runtime"] for each in runnable.values())
    targets = {runtime: session.targets(runtime) for runtime in runtimes}
    to_execute: dict[Target, list[str]] = {}
    for name, each in runnable.items():
        for target in targets[each["runtime"]]:
            if not recall(name, remembered.passed_on(session.project, name, each, target), target.label):
                to_execute.setdefault(target, []).append(name)
    to_validate = [
        name
        for name, each in built.items()
        if needs_validation(each["runtime"])
        and not each["captured"]
        and not recall(name, remembered.validated(name, each))
    ]
    if to_execute or to_validate or not is_whole:
        from wgslock.gate.verification import Verification

        Verification(session, built, to_execute, to_validate).run()
    for name, each in built.items():
        if each["captured"] and not options.narrowed and not recall(name, remembered.replayed(name, each)):
            from wgslock.gate.captures import verify_captured

            verify_captured(session, name, each)
    if is_whole:
        session.report.fail_unused_known()
