-- The most that the recipient's workspace may spend in a task and below it. A task keeps the one that it began with.
ALTER TABLE addresses ADD COLUMN default_budget_uc INTEGER;
ALTER TABLE tasks ADD COLUMN default_budget_uc INTEGER;

-- A task can now have two budgets. Wherever a task's number stands for its budget, the negative stands for its default.
ALTER TABLE budget_uses RENAME TO old_budget_uses;
CREATE TABLE budget_uses (
    task        INTEGER PRIMARY KEY,
    used_uc     INTEGER NOT NULL CHECK (used_uc >= 0),
    raised_uc   INTEGER NOT NULL,
    spent_on    TEXT NOT NULL,
    question_id TEXT,
    asked_for   TEXT,
    stopped     INTEGER NOT NULL,
    task_number INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE
) STRICT;
INSERT INTO budget_uses SELECT *, task FROM old_budget_uses;
DROP TABLE old_budget_uses;
CREATE INDEX budget_uses_by_task ON budget_uses (task_number);
