-- Outside agents' requests to pair with an address.
CREATE TABLE pairings (
    id          TEXT PRIMARY KEY,
    address_id  TEXT NOT NULL REFERENCES addresses,
    code_hash   BLOB NOT NULL UNIQUE,
    user_code   TEXT NOT NULL UNIQUE,
    approval_id TEXT NOT NULL,
    state       TEXT NOT NULL,
    expires_ms  INTEGER NOT NULL,
    client_id   TEXT NOT NULL, -- this and the next two are the asker's own words
    name        TEXT NOT NULL,
    card_url    TEXT NOT NULL,
    origin      TEXT NOT NULL,
    replaces    BLOB           -- the hash of a peer token that the new one takes over from
) STRICT;
CREATE INDEX pairings_by_address ON pairings (address_id, state);

-- A revoked peer keeps its row, so that its label never comes to mean anyone else.
CREATE TABLE peers (
    id         TEXT PRIMARY KEY,
    address_id TEXT NOT NULL REFERENCES addresses,
    label      TEXT NOT NULL,
    token_hash BLOB UNIQUE, -- NULL once revoked
    name       TEXT NOT NULL,
    card_url   TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    used_ms    INTEGER,
    UNIQUE (address_id, label)
) STRICT;

-- What a person has let an OAuth client do. Its tokens work while its row exists, and none of them is stored.
CREATE TABLE oauth_grants (
    id           TEXT PRIMARY KEY,
    person_id    TEXT NOT NULL REFERENCES people,
    address_id   TEXT NOT NULL REFERENCES addresses, -- the agent, or the person's own address
    workspace_id TEXT,
    scope        TEXT NOT NULL,
    audience     TEXT NOT NULL,
    client_id    TEXT NOT NULL,
    client_name  TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    challenge    TEXT NOT NULL,
    nonce        TEXT,             -- NULL unless the client asked for an ID token
    created_ms   INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    generation   INTEGER NOT NULL  -- 0 while the code is unspent, then the number of the refresh token
) STRICT;
CREATE INDEX oauth_grants_by_person ON oauth_grants (person_id, id);

-- Whom an AgentID owner is on this node. Never changed.
CREATE TABLE agentid_owners (
    subject   TEXT PRIMARY KEY,
    person_id TEXT NOT NULL REFERENCES people
) STRICT;

CREATE TABLE agentid_agents (
    subject       TEXT PRIMARY KEY,
    owner_subject TEXT NOT NULL REFERENCES agentid_owners,
    address_id    TEXT NOT NULL UNIQUE REFERENCES addresses
) STRICT;

-- What AgentID last said of an agent that signs in through Clerk.
CREATE TABLE social_identities (
    external_account_id TEXT PRIMARY KEY,
    subject             TEXT NOT NULL,
    owner_subject       TEXT NOT NULL,
    verified_ms         INTEGER NOT NULL
) STRICT;
