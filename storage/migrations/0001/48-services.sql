-- One call of a metered service. Its account inserts it with the hold of the same id; then the call's own actor writes it.
CREATE TABLE service_calls (
    id            TEXT PRIMARY KEY REFERENCES holds,
    account_id    TEXT NOT NULL REFERENCES addresses,
    owner_id      TEXT NOT NULL,    -- the person whose connector it uses
    service       TEXT NOT NULL,
    action        TEXT NOT NULL,
    price_uc      INTEGER NOT NULL,
    sealed_input  BLOB,             -- until it ends
    created_ms    INTEGER NOT NULL,
    status        TEXT NOT NULL,
    tries         INTEGER NOT NULL, -- counted before each, so a crash leaves one that may have reached the provider
    due_ms        INTEGER NOT NULL,
    sealed_result BLOB,
    error_code    TEXT,
    error         TEXT,
    retry_after_s INTEGER
) STRICT;
CREATE INDEX service_calls_pending ON service_calls (id) WHERE status = 'pending';

-- What an account made at a service, such as an inbox. No other account may use it.
CREATE TABLE service_resources (
    service    TEXT NOT NULL,
    name       TEXT NOT NULL,
    account_id TEXT NOT NULL REFERENCES addresses,
    PRIMARY KEY (service, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX service_resources_by_account ON service_resources (account_id, service);

-- A person's own API key for a service, which all of their accounts use.
CREATE TABLE connectors (
    id         TEXT PRIMARY KEY, -- the person's id, a slash, and the service's
    sealed_key BLOB NOT NULL,
    updated_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
