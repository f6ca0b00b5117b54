"""The official SDK's own translation is the reference."""

import json

import pytest
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as official
from a2a.types import a2a_pb2
from google.protobuf.json_format import ParseDict

from posthouse.wire.a2a import protojson, types
from posthouse.wire.a2a.v03 import cards, requests
from posthouse.wire.a2a.v03 import types as v03
from posthouse.wire.codec import encode
from posthouse.wire.errors import Invalid

PARTS = [
    {"text": ""},
    {"text": "héllo", "metadata": {"a": [1]}},
    {"raw": "aGk=", "mediaType": "text/plain", "filename": "hi.txt"},
    {"url": "https://example.com/f"},
    {"data": {"a": None}},
    {"data": [1, 2], "metadata": {"b": True}},
]
IDS = {"taskId": "t", "contextId": "c"}
MESSAGE = {"messageId": "m", "role": "ROLE_AGENT", "parts": PARTS, **IDS, "extensions": ["urn:x"]}
STATUS = {"state": "TASK_STATE_INPUT_REQUIRED", "message": MESSAGE, "timestamp": "2026-01-02T03:04:05.678Z"}
ARTIFACT = {"artifactId": "a", "parts": PARTS, "name": "n", "description": "d", "metadata": {"k": "v"}}
EVENTS = [
    {"message": MESSAGE},
    {"task": {"id": "t", "contextId": "c", "status": STATUS, "artifacts": [ARTIFACT], "history": [MESSAGE]}},
    {"statusUpdate": {**IDS, "status": {**STATUS, "state": "TASK_STATE_CANCELED"}, "metadata": {"k": 1}}},
    {"statusUpdate": {**IDS, "status": {"state": "TASK_STATE_WORKING"}}},
    {"artifactUpdate": {**IDS, "artifact": ARTIFACT, "append": True, "lastChunk": True}},
]


def read(document, decoded_type):
    return protojson.read(encode(document), decoded_type)


@pytest.mark.parametrize("event", EVENTS)
def test_events_are_translated_as_the_sdk_does_it(event):
    expected = conversions.to_compat_stream_response(ParseDict(event, a2a_pb2.StreamResponse())).result
    ours = encode(v03.event_of(read(event, types.Event)))
    assert type(expected).model_validate_json(ours) == expected
    for written in (ours, expected.model_dump_json(by_alias=True, exclude_none=True).encode()):
        assert json.loads(encode(v03.read_event(written))) == event


@pytest.mark.parametrize("at_once", [True, False])
def test_requests_are_translated_as_the_sdk_does_it(at_once):
    config = {"url": "https://example.com", "token": "t", "authentication": {"scheme": "Bearer", "credentials": "c"}}
    configuration = {"returnImmediately": at_once, "historyLength": 0, "taskPushNotificationConfig": config}
    request = {"message": MESSAGE, "configuration": configuration, "metadata": {"a": "b"}}
    expected = conversions.to_compat_send_message_request(ParseDict(request, a2a_pb2.SendMessageRequest()), 1).params
    ours = encode(requests.SendRequest.of(read(request, types.SendRequest)))
    expected.configuration.accepted_output_modes = []  # Some older servers require it.
    assert official.MessageSendParams.model_validate_json(ours) == expected
    assert protojson.read(ours, requests.SendRequest).current() == read(request, types.SendRequest)


def test_numbers_are_not_rounded_and_null_fields_are_absent():
    part = b'{"kind":"data","data":{"n":12345678901234567890123},"metadata":null}'
    event = v03.read_event(b'{"kind":"message","messageId":"m","role":"user","taskId":null,"parts":[%b]}' % part)
    assert encode(event.message.parts) == b'[{"data":{"n":12345678901234567890123}}]'


@pytest.mark.parametrize("part", [{"kind": "text"}, {"file": {}}, {"file": {"bytes": "!"}}])
def test_a_bad_part_is_refused_by_its_place(part):
    with pytest.raises(Invalid, match=r"parts\[0\]"):
        v03.read_event(encode({"kind": "message", "messageId": "m", "role": "user", "parts": [part]}))


def test_a_card_survives_both_ways():
    written = {
        "name": "n",
        "description": "d",
        "version": "1",
        "url": "https://example.com/rpc",
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "s", "name": "s", "description": "s", "tags": ["s"]}],
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
        "security": [{"key": ["read"]}],
        "supportsAuthenticatedExtendedCard": True,
    }
    expected = conversions.to_core_agent_card(official.AgentCard.model_validate(written))
    expected.supported_interfaces[0].protocol_version = "0.3"
    card = cards.read_card(encode(written))
    assert ParseDict(json.loads(encode(card)), a2a_pb2.AgentCard()) == expected
    assert json.loads(encode(cards.Card.of(card))) == written
