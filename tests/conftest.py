import os

import pytest
from support import PUBLISHED, Sandbox


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path / "project")


@pytest.fixture(scope="session")
def published():
    """Hugging Face's packages and the published records, which are read in place and never committed."""
    if not PUBLISHED.is_dir():
        assert not os.environ.get("WGSLOCK_TEST_PUBLISHED"), f"{PUBLISHED} is required, and absent"
        pytest.skip("the published files are not beside this checkout")
    return PUBLISHED
