#!/bin/sh
# Makes .venv from the pinned versions, then passes its arguments to doit.
#   ./do        the gate: check-drift, then verify-golden
#   ./do test   ruff, mypy and pytest
set -eu
cd "$(dirname "$0")"

wanted="$PWD $(cat requirements.lock pyproject.toml | cksum)"
if [ ! -x .venv/bin/python ] || [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
  python="${PYTHON:-python3}"
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { echo "wgslock needs Python 3.11 or later. Set PYTHON to one." >&2; exit 3; }
  echo "Installing the pinned packages into .venv" >&2
  "$python" -m venv --clear .venv
  .venv/bin/python -m pip install --quiet --require-hashes --requirement requirements.lock
  .venv/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
  .venv/bin/python -m compileall -q src # as pip does for a package that is not editable
  echo "$wanted" >.venv/installed
fi

PATH="$PWD/.venv/bin:$PATH" exec .venv/bin/doit "$@"
