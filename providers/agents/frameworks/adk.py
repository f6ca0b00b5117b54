"""Google's ADK asks with the call of a long-running tool, and goes on only with a response to that call."""

import msgspec
from msgspec import Raw

from posthouse.providers.agents.frameworks.asking import GivenAnswer, approval_text, as_approval, read_as, with_text
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.a2a.types import Message, Part, text_of
from posthouse.wire.codec import encode

_TYPE = "adk_type"
_CALL, _RESPONSE = Raw(b'"function_call"'), Raw(b'"function_response"')
_CONFIRMATION, _INPUT, _CREDENTIAL = "adk_request_confirmation", "adk_request_input", "adk_request_credential"


class _FunctionCall(Proto):
    name: str
    id: str = ""
    args: Raw = Raw(b"{}")


class _Confirmation(Proto):
    original_function_call: _FunctionCall


class _InputRequest(Proto):
    message: str


def readable(question: Message) -> Message | None:
    if not (calls := _calls(question)):
        return None
    if any(call.name == _CONFIRMATION for call in calls):
        return as_approval(with_text(question, map(_text, calls)))
    return question if text_of(question.parts) else with_text(question, map(_text, calls))


def answer(question: Message, given: GivenAnswer) -> list[Part]:
    if any(part.metadata.get(_TYPE) == _RESPONSE for part in given.message.parts):
        return []
    responses = ({"id": call.id, "name": call.name, "response": _response(call, given)} for call in _calls(question))
    return [Part(data=Raw(encode(response)), metadata={_TYPE: _RESPONSE}) for response in responses]


def _calls(question: Message) -> list[_FunctionCall]:
    calls = (
        read_as(part.data, _FunctionCall)
        for part in question.parts
        if part.metadata.get(_TYPE) == _CALL and part.metadata.get("adk_is_long_running") == Raw(b"true")
    )
    return [call for call in calls if call is not None and call.name != _CREDENTIAL]


def _text(call: _FunctionCall) -> str:
    if call.name == _CONFIRMATION and (confirmation := read_as(call.args, _Confirmation)):
        return approval_text(confirmation.original_function_call.name, confirmation.original_function_call.args)
    if call.name == _INPUT and (request := read_as(call.args, _InputRequest)):
        return request.message
    return f"{call.name} needs an answer: {msgspec.json.format(call.args, indent=0).decode()}"


def _response(call: _FunctionCall, given: GivenAnswer) -> object:
    if call.name == _CONFIRMATION:
        return {"confirmed": given.approves} | ({"payload": given.data} if given.data else {})
    return given.data if bytes(given.data).startswith(b"{") else {"result": given.value}
