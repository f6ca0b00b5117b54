"""The last release, from this checkout's own history, to run beside the present code."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

RELEASE = "3e5a026"
_ROOT = Path(__file__).parents[1]


def in_history() -> bool:
    """False in a shallow clone, or where the code did not come from git."""
    try:
        return not subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=_ROOT, capture_output=True).returncode
    except FileNotFoundError:
        return False


def unpack(folder: Path) -> tuple[str, ...]:
    """Returns the command that runs one of the release's modules, on the present environment's libraries."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=_ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "posthouse", filter="data")
    (folder / "posthouse/__init__.py").touch()  # So that none of the present code is found under its name.
    return ("env", f"PYTHONPATH={folder}:{folder}/posthouse", sys.executable, "-P", "-m")
