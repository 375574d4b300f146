import json
import os
import subprocess
import sys

import pytest
from support import REPOSITORY

INPUTS = int(os.environ.get("WGSLOCK_TEST_BROKEN_INPUTS", 250))


@pytest.mark.parametrize("seed", [1, 2])
def test_broken_inputs_give_no_traceback_and_no_hang(tmp_path, seed):
    command = [sys.executable, REPOSITORY / "tests/fuzz.py", tmp_path, str(seed), str(INPUTS)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-200:] + done.stderr[-4000:]
    codes = json.loads(done.stdout.splitlines()[-1])
    assert sum(codes.values()) == INPUTS and {"0", "1", "2"} <= codes.keys()
