import random

import pytest

from posthouse.wire.spans import read_span, span


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("90", 90),
        ("1.5H", 5400),
        (" 1 h 30 min ", 5400),
        ("2 days", 172800),
        *[(bad, None) for bad in ("", "-1s", "5ms", "h")],
    ],
)
def test_spans_are_read_as_people_write_them(typed, seconds):
    assert read_span(typed) == seconds


def test_a_written_span_reads_back_nearly_whole():
    chance = random.Random(1)
    for seconds in (int(10 ** chance.uniform(0, 8)) for _ in range(500)):
        assert seconds * 0.95 <= read_span(span(seconds)) <= seconds
