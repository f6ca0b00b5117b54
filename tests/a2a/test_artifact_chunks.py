import pytest
from msgspec import Raw

from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part, add_to_artifacts
from posthouse.wire.errors import Invalid


@pytest.mark.parametrize("artifact", [b'{"artifactId":"a","parts":[]}', b'{"artifactId":"a"}'])
def test_a_chunk_may_have_no_parts(artifact):
    event = protojson.read(b'{"artifactUpdate":{"artifact":%b,"lastChunk":true}}' % artifact, Event)
    assert event.artifact_update.artifact.parts == []


def test_a_message_needs_a_part():
    with pytest.raises(Invalid, match="parts"):
        protojson.read(b'{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[]}}', Event)


def test_metadata_is_merged_in_place_and_leaves_the_chunks_alone():
    chunks = [Artifact("a", [Part(text="x")], metadata={key: Raw(b"1")}) for key in "abc"]
    artifacts = {}
    add_to_artifacts(artifacts, ArtifactUpdate(chunks[0]))
    merged = artifacts["a"].metadata
    for chunk in chunks[1:]:
        add_to_artifacts(artifacts, ArtifactUpdate(chunk, append=True))
    assert artifacts["a"].metadata is merged
    assert list(merged) == ["a", "b", "c"]
    assert list(chunks[0].metadata) == ["a"]
