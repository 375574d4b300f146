import json
import subprocess
import sys

import pytest
from support import REPOSITORY


@pytest.mark.parametrize("seed", [1, 2])
def test_broken_inputs_give_no_traceback_and_no_hang(tmp_path, seed):
    command = [sys.executable, REPOSITORY / "tests/fuzz.py", tmp_path, str(seed), "500"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-200:] + done.stderr[-4000:]
    codes = json.loads(done.stdout.splitlines()[-1])
    assert sum(codes.values()) == 500 and {"0", "1", "2"} <= codes.keys()
