from functools import partial

import argon2
import pytest

from tests.support.smtp import smtp  # noqa: F401


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """Still argon2, at a cost that suits a few hundred hashes."""
    cheap = partial(argon2.PasswordHasher, time_cost=1, memory_cost=8, parallelism=1)
    monkeypatch.setattr(argon2, "PasswordHasher", cheap)
