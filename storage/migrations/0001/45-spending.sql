-- Purchases that could not be held at once. The paying account owns them.
CREATE TABLE orders (
    id            TEXT PRIMARY KEY, -- that of its hold, if it gets one
    account_id    TEXT NOT NULL REFERENCES addresses,
    purchase_json BLOB NOT NULL,
    expires_ms    INTEGER NOT NULL,
    status        TEXT NOT NULL,
    approval_id   TEXT,
    refusal_code  TEXT NOT NULL,
    refusal       TEXT NOT NULL
) STRICT;
CREATE INDEX orders_open ON orders (account_id) WHERE status IN ('needs_approval', 'needs_funds');

-- The next two belong to the keeper of one workspace's budgets in one run. A budget itself is a column of its task.

-- What is reserved, held or captured below a task that has a budget.
CREATE TABLE budget_uses (
    task    INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    used_uc INTEGER NOT NULL CHECK (used_uc >= 0)
) STRICT;

-- A share of budgets that is not settled yet.
CREATE TABLE reservations (
    id         TEXT PRIMARY KEY, -- the keeper's key, a slash, and a name
    account_id TEXT NOT NULL,
    budgets    TEXT NOT NULL,    -- task numbers, separated by spaces
    amount_uc  INTEGER NOT NULL,
    claimed    INTEGER NOT NULL  -- 0 while it is a request's, which may have died
) STRICT, WITHOUT ROWID;
