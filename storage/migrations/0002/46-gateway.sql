-- A model provider or an HTTP API that the operator has added, and that agents reach at /s/NAME.
CREATE TABLE gateway_services (
    name        TEXT PRIMARY KEY,
    format      TEXT NOT NULL,
    url         TEXT NOT NULL,
    key_header  TEXT NOT NULL, -- empty for the format's usual one
    sealed_key  BLOB NOT NULL,
    prices      TEXT NOT NULL, -- the operator's, one a line
    updated_ms  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One call of such a service. Its account writes it, with the hold of the same id. It holds no prompt and no reply.
CREATE TABLE gateway_calls (
    id                 TEXT PRIMARY KEY,
    account_id         TEXT NOT NULL,
    service            TEXT NOT NULL,
    model              TEXT NOT NULL,    -- for the http format, the method and path that were priced
    task_id            TEXT,
    created_ms         INTEGER NOT NULL,
    lowered_cap        INTEGER,          -- the output cap, if the node lowered it
    ended_ms           INTEGER,
    cost_uc            INTEGER NOT NULL, -- what the provider bills
    charged_uc         INTEGER NOT NULL, -- less only if the cost passed both the hold and the balance
    refunded_uc        INTEGER NOT NULL,
    input_tokens       INTEGER NOT NULL, -- with the next two among them
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL, -- with the next among them
    reasoning_tokens   INTEGER NOT NULL,
    estimated          INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX gateway_calls_open ON gateway_calls (account_id) WHERE ended_ms IS NULL;
