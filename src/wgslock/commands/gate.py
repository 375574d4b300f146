"""The default command: `check-drift`, then `verify-golden`."""

from wgslock.gate.building import build_kernels, check_drift
from wgslock.gate.session import Session
from wgslock.gate.verifying import verify


def run(session: Session) -> None:
    built = build_kernels(session, traced=not session.options.narrowed, to_verify=True)
    check_drift(session, built)
    verify(session, built)
