import json
import random
import tracemalloc
from typing import Any

import pytest

from posthouse.wire import codec
from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.types import Event, SendRequest
from posthouse.wire.a2a.v03 import requests as v03_requests
from posthouse.wire.codec import screen
from posthouse.wire.errors import Invalid, Malformed, TooLarge
from posthouse.wire.json_limits import ItemCount
from posthouse.wire.settings import MIB, Limits

LIMITS = Limits(max_json_items=100)


def request(**fields):
    return json.dumps({"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "x"}]} | fields}).encode()


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def random_json(chance, depth):
    text = "".join(chance.choices('[]{}"\\é😀', k=chance.randrange(8)))
    if depth == 0:
        return text
    values = [random_json(chance, depth - 1), random_json(chance, chance.randrange(min(depth, 3))), text]
    chance.shuffle(values)
    return chance.choice([values, {f"{text}{number}": value for number, value in enumerate(values)}])


@pytest.mark.parametrize("slice_bytes", [4, 5, 7, 64, 4096])
def test_depth_is_exact_wherever_the_slices_are_cut(monkeypatch, slice_bytes):
    monkeypatch.setattr(codec, "_SLICE_BYTES", slice_bytes)
    chance = random.Random(slice_bytes)
    for depth in range(1, 30):
        body = json.dumps(random_json(chance, depth), ensure_ascii=depth % 2).encode()
        assert screen(body, depth) == body
        with pytest.raises(Invalid, match="nests too deeply"):
            screen(body, depth - 1)


@pytest.mark.parametrize("ending", [b"\xff", b"\xf0\x9f"])
def test_a_byte_that_is_not_utf8_is_named_in_any_slice(ending):
    with pytest.raises(Malformed, match=f"byte {MIB + 1} is not"):
        screen(b'"' + "é".encode() * (MIB // 2) + ending, 16)


def test_screening_needs_far_less_memory_than_the_body():
    table = json.dumps([{"id": number, "name": "é[x]"} for number in range(1000)], ensure_ascii=False).encode()
    body = b"[%b]" % b",".join([table] * 300)
    assert peak_bytes(screen, body, 16) < len(body) / 2
    assert peak_bytes(pytest.raises, Invalid, screen, b'["",' * 2 * MIB, 16) < 2 * MIB


@pytest.mark.parametrize(
    "fields",
    [
        lambda count: {"parts": [{"text": ""}] * count},
        lambda count: {"metadata": {f"key{number}": 1 for number in range(count)}},
        lambda count: {"parts": [{"text": "", "metadata": {"a": 1}}] * (count // 2)},
        lambda count: {"extensions": ["urn:a"] * count},
        lambda count: {"reference_task_ids": ["a"] * count, "metadata": None},
    ],
)
@pytest.mark.parametrize("decoded_type", [SendRequest, v03_requests.SendRequest, Event])
def test_whatever_the_node_would_build_is_counted(fields, decoded_type):
    ItemCount(LIMITS).add(request(**fields(96)), decoded_type)
    with pytest.raises(TooLarge, match=r"100 \(--max-json-items"):
        ItemCount(LIMITS).add(request(**fields(100)), decoded_type)


def test_what_is_relayed_unread_is_not_counted():
    table = [{"row": [number]} for number in range(1000)]
    body = request(parts=[{"data": table}], metadata={"table": table}, unknown=table)
    ItemCount(LIMITS).add(body, SendRequest)
    with pytest.raises(TooLarge):
        ItemCount(LIMITS).add(body, Any)


def test_too_many_parts_are_refused_before_they_are_built():
    body = request(parts=[{"text": ""}] * 200_000)
    assert peak_bytes(pytest.raises, TooLarge, ItemCount(LIMITS).add, body, SendRequest) < MIB


@pytest.mark.parametrize("padding", [0, 100_000])
def test_only_a_field_in_snake_case_has_a_request_respelled(monkeypatch, padding):
    users = {"task_id": "t", "message": {"context_id": "c"}, "padding": "x" * padding}
    part = {"data": users, "metadata": users}
    assert protojson.read(request(parts=[part | {"media_type": "a/b"}]), SendRequest).message.parts[0].media_type
    monkeypatch.delattr(protojson, "_respell")
    assert protojson.read(request(parts=[part], metadata=users), SendRequest).message.task_id == ""
