from wgslock.tasks import *


def task_test() -> dict[str, object]:
    """ruff, mypy, the import layers and pytest"""
    checks = ["ruff check .", "ruff format --check .", "mypy", "lint-imports --no-logo", "pytest -q -n auto"]
    return {"actions": checks, "verbosity": 2}
