CREATE TABLE people (
    id            TEXT PRIMARY KEY,
    email         TEXT NOT NULL UNIQUE,
    password_hash TEXT,
    verified      INTEGER NOT NULL,
    operator      INTEGER NOT NULL,
    created_ms    INTEGER NOT NULL,
    disabled_ms   INTEGER
) STRICT;

-- Accounts elsewhere that sign a person in.
CREATE TABLE identities (
    id        TEXT PRIMARY KEY, -- the provider, a colon, and its unchanging id for the account
    provider  TEXT NOT NULL,
    person_id TEXT NOT NULL REFERENCES people,
    email     TEXT NOT NULL
) STRICT;
CREATE INDEX identities_by_person ON identities (person_id);

CREATE TABLE workspaces (
    id                TEXT PRIMARY KEY,
    slug              TEXT NOT NULL UNIQUE,
    name              TEXT NOT NULL,
    created_ms        INTEGER NOT NULL,
    max_addresses     INTEGER, -- the operator's quotas; NULL is none
    max_members       INTEGER,
    max_tasks_per_min INTEGER
) STRICT;

CREATE TABLE memberships (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    person_id    TEXT NOT NULL REFERENCES people,
    role         TEXT NOT NULL,
    created_ms   INTEGER NOT NULL,
    UNIQUE (person_id, workspace_id)
) STRICT;
CREATE INDEX memberships_by_workspace ON memberships (workspace_id);

-- Everything refers to an address by id, so the next holder of a handle inherits nothing.
CREATE TABLE addresses (
    id                 TEXT PRIMARY KEY,
    handle             TEXT NOT NULL,
    kind               TEXT NOT NULL,
    workspace_id       TEXT REFERENCES workspaces, -- NULL for a person, who is in all their workspaces
    owner_id           TEXT NOT NULL REFERENCES people,
    access             TEXT NOT NULL,
    created_ms         INTEGER NOT NULL,
    display_name       TEXT NOT NULL,
    description        TEXT NOT NULL,
    queue_deadline_s   REAL,
    silence_deadline_s REAL,
    sealed_endpoint    BLOB,                       -- for an agent with no tunnel
    card               BLOB,                       -- the agent's own, as last seen
    deleted_ms         INTEGER,
    suspended_ms       INTEGER
) STRICT;
CREATE UNIQUE INDEX addresses_by_handle ON addresses (handle) WHERE deleted_ms IS NULL;
CREATE INDEX addresses_by_workspace ON addresses (workspace_id);
CREATE INDEX addresses_by_owner ON addresses (owner_id, kind);

-- Sessions, API keys and address tokens. Revoking one deletes its row.
CREATE TABLE credentials (
    id           TEXT PRIMARY KEY,
    via          TEXT NOT NULL,
    token_hash   BLOB NOT NULL UNIQUE,
    prefix       TEXT NOT NULL,
    label        TEXT NOT NULL,
    created_ms   INTEGER NOT NULL,
    address_id   TEXT NOT NULL REFERENCES addresses, -- whom it speaks for: an agent, or a person's own address
    workspace_id TEXT REFERENCES workspaces,         -- an API key's workspace and highest role
    role         TEXT,
    expires_ms   INTEGER,
    used_ms      INTEGER
) STRICT;
CREATE INDEX credentials_by_address ON credentials (address_id, via);

-- One-time tokens of every purpose. Spending one deletes its row.
CREATE TABLE links (
    id         TEXT PRIMARY KEY,
    token_hash BLOB NOT NULL UNIQUE,
    purpose    TEXT NOT NULL,
    subject    TEXT NOT NULL, -- what it is about: a person, a workspace, a task
    terms      BLOB NOT NULL,
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX links_by_subject ON links (subject, purpose);
CREATE INDEX links_by_expiry ON links (expires_ms);

-- A workspace's standing with one address outside it.
CREATE TABLE connections (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    address_id   TEXT NOT NULL REFERENCES addresses,
    status       TEXT NOT NULL,
    note         TEXT NOT NULL,
    rate_per_min INTEGER NOT NULL,
    created_ms   INTEGER NOT NULL,
    updated_ms   INTEGER NOT NULL,
    UNIQUE (workspace_id, address_id)
) STRICT;
CREATE INDEX connections_by_address ON connections (address_id);
