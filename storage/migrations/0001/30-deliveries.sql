-- Somewhere that gets retried deliveries. The subject that it serves saves it, and chooses its id.
CREATE TABLE endpoints (
    id            TEXT PRIMARY KEY,
    kind          TEXT NOT NULL, -- names its courier
    sealed_target BLOB NOT NULL, -- URL, secrets, and whatever else the courier needs
    created_ms    INTEGER NOT NULL,
    disabled      TEXT           -- why
) STRICT;

-- Added in the commit of the event that caused it. From then on only the endpoint's actor changes it.
CREATE TABLE deliveries (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    endpoint_id TEXT NOT NULL REFERENCES endpoints ON DELETE CASCADE,
    id          TEXT NOT NULL, -- the event's, which receivers deduplicate by
    event       TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    haste       INTEGER NOT NULL,
    state       TEXT NOT NULL DEFAULT 'pending',
    attempts    INTEGER NOT NULL DEFAULT 0,
    due_ms      INTEGER NOT NULL DEFAULT 0,
    sealed_body BLOB NOT NULL,
    UNIQUE (endpoint_id, id)
) STRICT;
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint_id);
CREATE INDEX deliveries_pending ON deliveries (endpoint_id, haste DESC) WHERE state = 'pending';

CREATE TABLE delivery_attempts (
    delivery    INTEGER NOT NULL REFERENCES deliveries ON DELETE CASCADE,
    attempt     INTEGER NOT NULL,
    at_ms       INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    status      INTEGER,
    error       TEXT, -- NULL if it was delivered
    PRIMARY KEY (delivery, attempt)
) STRICT, WITHOUT ROWID;

-- While this has its row, nothing is sent.
CREATE TABLE deliveries_paused (id INTEGER PRIMARY KEY CHECK (id = 1)) STRICT;
