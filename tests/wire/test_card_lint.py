import pytest

from posthouse.wire.a2a.lint import MAX_FINDINGS, lint
from posthouse.wire.codec import encode

INTERFACE = {"url": "https://example.com/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
SKILL = {"id": "s", "name": "S", "description": "Does S.", "tags": ["s"]}
CARD = {
    "name": "N",
    "description": "D",
    "version": "1",
    "supportedInterfaces": [INTERFACE],
    "capabilities": {},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [SKILL],
}
BOTH_VERSIONS = {"supportedInterfaces": [INTERFACE, INTERFACE | {"protocolVersion": "0.3"}], "url": INTERFACE["url"]}


def secured(requirement):
    schemes = {"t": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}
    return {"securitySchemes": schemes, "securityRequirements": [requirement]}


def interface(**fields):
    return {"supportedInterfaces": [INTERFACE | fields]}


@pytest.mark.parametrize(
    ("change", "grade", "path"),
    [
        ({}, "conformant", None),
        (interface(url="http://localhost:9000"), "conformant", None),
        (interface(url="example.com:443", protocolBinding="GRPC"), "conformant", None),
        (interface(url="http://example.com"), "near-conformant", "supportedInterfaces[0].url"),
        (interface(protocolBinding="jsonrpc"), "near-conformant", "supportedInterfaces[0].protocolBinding"),
        ({"defaultInputModes": []}, "near-conformant", "defaultInputModes"),
        ({"skills": []}, "near-conformant", "skills"),
        ({"skills": [SKILL, SKILL]}, "near-conformant", "skills[1].id"),
        ({"skills": [SKILL | {"tags": []}]}, "near-conformant", "skills[0].tags"),
        ({"preferredTransport": "JSONRPC"}, "near-conformant", "preferredTransport"),
        ({"security": [{"t": []}]}, "near-conformant", "security"),
        (BOTH_VERSIONS, "conformant", None),
        (BOTH_VERSIONS | {"security": [{"t": []}]}, "near-conformant", "security"),
        (secured({"schemes": {"t": {"list": ["read"]}}}), "conformant", None),
        (secured({"schemes": {"other": {}}}), "near-conformant", "securityRequirements[0]"),
        (secured({"schemes": {"t": ["read"]}}), "non-conformant", "securityRequirements[0].schemes[...]"),
        (secured({"t": []}), "non-conformant", "securityRequirements[0]"),
        ({"securitySchemes": {"t": {"type": "http"}}}, "near-conformant", "securitySchemes"),
        ({"capabilities": {"streaming": "True"}}, "non-conformant", "capabilities.streaming"),
        ({"name": ""}, "non-conformant", "name"),
        ({"capabilities": None}, "non-conformant", "capabilities"),
        ({"capabilities": {"extensions": [{}]}}, "non-conformant", "capabilities.extensions[0].uri"),
        ({"skills": [SKILL | {"tags": "s"}]}, "non-conformant", "skills[0].tags"),
        (interface(url="/rpc"), "non-conformant", "supportedInterfaces[0].url"),
        (interface(url="http://["), "non-conformant", "supportedInterfaces[0].url"),
    ],
)
def test_each_fault_is_found_at_its_place(change, grade, path):
    report = lint(encode(CARD | change))
    assert (report.grade, [finding.path for finding in report.findings]) == (grade, [path] if path else [])


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b"{}"])
def test_what_is_no_card_is_non_conformant(body):
    assert lint(body).grade == "non-conformant"


def test_an_error_is_not_crowded_out_by_warnings():
    report = lint(encode(CARD | {"skills": [SKILL] * 500 + [SKILL | {"name": ""}]}))
    assert (len(report.findings), report.findings[0].path) == (MAX_FINDINGS, "skills[500].name")
