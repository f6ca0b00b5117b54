ALTER TABLE budget_uses ADD COLUMN raised_uc INTEGER NOT NULL DEFAULT 0; -- what a person has added to the budget
ALTER TABLE budget_uses ADD COLUMN spent_on TEXT NOT NULL DEFAULT '{}';  -- JSON: amounts by offer id, model or service
ALTER TABLE budget_uses ADD COLUMN question_id TEXT;                     -- the open approval that offers to raise it
ALTER TABLE budget_uses ADD COLUMN asked_for TEXT;                       -- the task whose call last met that question
ALTER TABLE budget_uses ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;   -- a person has declined to raise it

-- Orders that do not fit a budget, and wait for room or for the answer to its question.
CREATE TABLE budget_waits (
    id          TEXT PRIMARY KEY, -- as that of the reservation that it needs
    account_id  TEXT NOT NULL,
    order_id    TEXT NOT NULL,
    offer_id    TEXT NOT NULL,
    amount_uc   INTEGER NOT NULL,
    budgets     TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    question_id TEXT              -- the last that its account was told of
) STRICT, WITHOUT ROWID;
