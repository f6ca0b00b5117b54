-- A purchase of credit, from the request to the last refund. Its account writes it, with the postings that it causes.
CREATE TABLE top_ups (
    id                TEXT PRIMARY KEY,
    account_id        TEXT NOT NULL REFERENCES addresses,
    amount_cents      INTEGER NOT NULL CHECK (amount_cents > 0),
    live              INTEGER NOT NULL,
    reason            TEXT NOT NULL,
    status            TEXT NOT NULL,
    method            TEXT NOT NULL,
    created_ms        INTEGER NOT NULL,
    since_ms          INTEGER NOT NULL, -- when it came to its status
    detail            TEXT,
    url               TEXT,             -- where the owner takes the next step: at Link, or at Checkout
    approval_id       TEXT,
    wallet_id         TEXT,             -- the person whose Link wallet is asked
    spend_request_id  TEXT,
    session_id        TEXT,
    payment_intent_id TEXT UNIQUE,
    reversed_cents    INTEGER NOT NULL CHECK (reversed_cents BETWEEN 0 AND amount_cents),
    order_id          TEXT,             -- the purchase that waits for it
    task_id           TEXT,             -- and the paid task that this is for
    operation         TEXT,             -- what is retained with it
    sealed_request    BLOB,
    sealed_outcome    BLOB
) STRICT;
CREATE INDEX top_ups_open ON top_ups (account_id) WHERE status IN ('awaiting_approval', 'approved', 'awaiting_payment');

CREATE UNIQUE INDEX postings_mint_once ON postings (reference) WHERE entry = 'purchase';

-- As for holds, these decide when the directory and an account commit at once.
CREATE TRIGGER no_top_up_on_deleted_address BEFORE INSERT ON top_ups
WHEN (SELECT deleted_ms FROM addresses WHERE id = NEW.account_id) IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM balances WHERE account_id = NEW.account_id AND debt_uc)
BEGIN SELECT RAISE(ABORT, 'the address was deleted'); END;
CREATE TRIGGER no_deleting_address_with_top_up BEFORE UPDATE OF deleted_ms ON addresses
WHEN NEW.deleted_ms IS NOT NULL AND EXISTS (
    SELECT 1 FROM top_ups WHERE account_id = NEW.id AND status IN ('awaiting_approval', 'approved', 'awaiting_payment')
)
BEGIN SELECT RAISE(ABORT, 'the address has open top-ups'); END;

CREATE TABLE link_wallets (
    person_id     TEXT PRIMARY KEY REFERENCES people,
    sealed_tokens BLOB NOT NULL,
    expires_ms    INTEGER NOT NULL -- of the access token
) STRICT, WITHOUT ROWID;
