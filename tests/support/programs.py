"""Programs that some tests need, and that Python's packages do not bring."""

import os
import shutil

import pytest


def missing(how_to_get_it):
    """Skips the test, except in CI, which must skip nothing."""
    if os.environ.get("CI"):
        pytest.fail(how_to_get_it)
    pytest.skip(how_to_get_it)


def require(program, package=None):
    """Returns its path."""
    return shutil.which(program) or missing(
        f"needs `{program}` on PATH: `apt install {package or program}` or `brew install {program}`"
    )
