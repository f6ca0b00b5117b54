-- The first reply to each request that carried an Idempotency-Key.
CREATE TABLE idempotency (
    caller      TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    reply       BLOB NOT NULL,
    created_ms  INTEGER NOT NULL,
    UNIQUE (caller, key)
) STRICT;

CREATE TABLE merchants (
    id          TEXT PRIMARY KEY,
    owner_id    TEXT NOT NULL REFERENCES people,
    name        TEXT NOT NULL,
    domain      TEXT NOT NULL,
    challenge   TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    verified_ms INTEGER,
    suspended   INTEGER NOT NULL
) STRICT;
CREATE INDEX merchants_by_owner ON merchants (owner_id);

CREATE TABLE offers (
    id          TEXT PRIMARY KEY,
    merchant_id TEXT NOT NULL REFERENCES merchants,
    name        TEXT NOT NULL,
    description TEXT NOT NULL,
    price_uc    INTEGER NOT NULL CHECK (price_uc >= 0),
    active      INTEGER NOT NULL,
    created_ms  INTEGER NOT NULL,
    deleted_ms  INTEGER,
    address_id  TEXT REFERENCES addresses, -- each new task to it costs the price; the next two are such a task's terms
    follow_ups  INTEGER NOT NULL DEFAULT 10,
    deadline_s  INTEGER NOT NULL DEFAULT 86400
) STRICT;
CREATE UNIQUE INDEX offers_by_address ON offers (address_id) WHERE address_id IS NOT NULL AND deleted_ms IS NULL;
CREATE INDEX offers_by_merchant ON offers (merchant_id, id) WHERE deleted_ms IS NULL;

CREATE TABLE merchant_keys (
    id          TEXT PRIMARY KEY,
    merchant_id TEXT NOT NULL REFERENCES merchants,
    token_hash  BLOB NOT NULL UNIQUE,
    prefix      TEXT NOT NULL,
    label       TEXT NOT NULL,
    scopes      TEXT NOT NULL, -- separated by spaces
    created_ms  INTEGER NOT NULL,
    revoked_ms  INTEGER
) STRICT;
CREATE INDEX merchant_keys_by_merchant ON merchant_keys (merchant_id);

-- The ledger. Each row is both legs of one entry; wire/credits/ledger.py says which two books.
CREATE TABLE postings (
    id          INTEGER PRIMARY KEY,
    entry       TEXT NOT NULL,
    account_id  TEXT REFERENCES addresses,
    merchant_id TEXT REFERENCES merchants,
    reference   TEXT, -- a hold's or a top-up's id, or the id of a payment made elsewhere
    welcome_uc  INTEGER NOT NULL CHECK (welcome_uc >= 0),
    granted_uc  INTEGER NOT NULL CHECK (granted_uc >= 0),
    paid_uc     INTEGER NOT NULL CHECK (paid_uc >= 0),
    created_ms  INTEGER NOT NULL
) STRICT;
CREATE INDEX postings_by_account ON postings (account_id);
CREATE INDEX postings_by_payable ON postings (merchant_id) WHERE entry IN ('capture', 'refund', 'settlement');
CREATE TRIGGER postings_never_change BEFORE UPDATE ON postings
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER postings_never_go BEFORE DELETE ON postings
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

-- Running totals of the postings. An address with no row has an empty account.
CREATE TABLE balances (
    account_id        TEXT PRIMARY KEY REFERENCES addresses,
    welcome_uc        INTEGER NOT NULL CHECK (welcome_uc >= 0),
    granted_uc        INTEGER NOT NULL CHECK (granted_uc >= 0),
    paid_uc           INTEGER NOT NULL CHECK (paid_uc >= 0),
    held_welcome_uc   INTEGER NOT NULL CHECK (held_welcome_uc >= 0),
    held_granted_uc   INTEGER NOT NULL CHECK (held_granted_uc >= 0),
    held_paid_uc      INTEGER NOT NULL CHECK (held_paid_uc >= 0),
    debt_uc           INTEGER NOT NULL CHECK (debt_uc >= 0),
    spent_ms          INTEGER NOT NULL, -- the latest capture; the next two are of its UTC day and month
    day_spent_uc      INTEGER NOT NULL,
    month_spent_uc    INTEGER NOT NULL,
    low_mark_uc       INTEGER NOT NULL, -- the owner hears when the account falls below it
    daily_warned_ms   INTEGER NOT NULL,
    monthly_warned_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX balances_in_debt ON balances (account_id) WHERE debt_uc > 0;

-- Also running totals. Accounts only add to them, in their own commits, so none waits for another.
CREATE TABLE payables (
    merchant_id TEXT PRIMARY KEY REFERENCES merchants,
    granted_uc  INTEGER NOT NULL CHECK (granted_uc >= 0),
    paid_uc     INTEGER NOT NULL CHECK (paid_uc >= 0)
) STRICT, WITHOUT ROWID;

CREATE TABLE policies (
    account_id           TEXT PRIMARY KEY REFERENCES addresses,
    frozen               INTEGER NOT NULL,
    per_transaction_uc   INTEGER,
    daily_uc             INTEGER,
    monthly_uc           INTEGER,
    approval_above_uc    INTEGER,
    merchant_allowlist   TEXT, -- ids separated by spaces; NULL allows every merchant
    require_budgeted_run INTEGER NOT NULL,
    allowance_uc         INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE policy_changes (
    id         INTEGER PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES addresses,
    made_by    TEXT NOT NULL, -- a person's id, 'operator' or 'node'
    fields     BLOB NOT NULL, -- JSON, as the API spells it
    created_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX policy_changes_by_account ON policy_changes (account_id);

CREATE TABLE welcome_claims (
    person_id  TEXT PRIMARY KEY REFERENCES people,
    account_id TEXT NOT NULL REFERENCES addresses
) STRICT, WITHOUT ROWID;

CREATE TABLE quotes (
    id         TEXT PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES addresses,
    offer_id   TEXT NOT NULL REFERENCES offers,
    amount_uc  INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE holds (
    id          TEXT PRIMARY KEY,
    account_id  TEXT NOT NULL REFERENCES addresses,
    merchant_id TEXT REFERENCES merchants, -- NULL for the node's own services
    offer_id    TEXT REFERENCES offers,
    task_id     TEXT,
    welcome_uc  INTEGER NOT NULL,
    granted_uc  INTEGER NOT NULL,
    paid_uc     INTEGER NOT NULL,
    created_ms  INTEGER NOT NULL,
    expires_ms  INTEGER,
    status      TEXT NOT NULL,
    captured_uc INTEGER NOT NULL,
    refunded_uc INTEGER NOT NULL,
    settled_ms  INTEGER,
    spent_in    TEXT, -- the task for which a voucher or a service was bought
    reservation TEXT  -- what it takes of a run's budgets
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_open ON holds (account_id, expires_ms) WHERE status = 'held';

-- The directory and an account each check what the other has committed. These two decide when both commit at once.
CREATE TRIGGER no_hold_on_deleted_address BEFORE INSERT ON holds
WHEN (SELECT deleted_ms FROM addresses WHERE id = NEW.account_id) IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'the address was deleted'); END;
CREATE TRIGGER no_deleting_address_with_money BEFORE UPDATE OF deleted_ms ON addresses
WHEN NEW.deleted_ms IS NOT NULL AND (
    EXISTS (SELECT 1 FROM holds WHERE account_id = NEW.id AND status = 'held')
    OR EXISTS (SELECT 1 FROM balances WHERE account_id = NEW.id AND (paid_uc OR debt_uc))
)
BEGIN SELECT RAISE(ABORT, 'the address has holds, paid credit or debt'); END;
