-- Who was shown an agent's token, and may have kept it. It is revoked when they leave the agent's workspace.
CREATE TABLE token_makers (
    credential_id TEXT NOT NULL REFERENCES credentials ON DELETE CASCADE,
    person_id     TEXT NOT NULL REFERENCES people,
    PRIMARY KEY (credential_id, person_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX token_makers_by_person ON token_makers (person_id);

-- Format 1 recorded no maker, so each token counts as made by everyone who can make one for its agent.
INSERT INTO token_makers
SELECT credentials.id, memberships.person_id
FROM credentials
JOIN addresses ON addresses.id = credentials.address_id
JOIN memberships ON memberships.workspace_id = addresses.workspace_id
WHERE credentials.via = 'address_token'
  AND (memberships.person_id = addresses.owner_id OR memberships.role IN ('admin', 'owner'));
