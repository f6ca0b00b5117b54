-- A task has a key in each workspace that sees it: 2 * number in the recipient's, and 2 * number + 1 in the sender's
-- when that is another. A run's key is its first task's. So a key belongs to one workspace alone.

-- The activity log. A workspace's entries are numbered 1, 2, 3… as they commit.
CREATE TABLE activity (
    workspace_id TEXT NOT NULL,
    seq          INTEGER NOT NULL,
    at_ms        INTEGER NOT NULL,
    run          INTEGER,
    task         INTEGER,          -- the task's number; its ids and parties are read from its row
    kind         TEXT NOT NULL,
    state        TEXT,
    author       TEXT,
    event        INTEGER,          -- the task's event that says more than the summary
    output_after INTEGER,          -- the task's events after this one hold output that no summary has
    sender       TEXT,             -- only for an entry with no task
    recipient    TEXT,
    summary      TEXT NOT NULL,
    data         BLOB,
    PRIMARY KEY (workspace_id, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX activity_by_run ON activity (run, seq) WHERE run IS NOT NULL;

-- The rest is folded from the log in batches, up to this position.
CREATE TABLE chronicles (
    workspace_id TEXT PRIMARY KEY,
    seq          INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    key           INTEGER PRIMARY KEY,
    workspace_id  TEXT NOT NULL,
    status        TEXT NOT NULL,
    archived      INTEGER NOT NULL,
    updated_ms    INTEGER NOT NULL,
    tasks         INTEGER NOT NULL,
    open_tasks    INTEGER NOT NULL,
    waiting_tasks INTEGER NOT NULL,
    failed        INTEGER NOT NULL, -- its first task ended other than completed
    participants  TEXT NOT NULL,    -- handles, with spaces between
    opening_seq   INTEGER,          -- the entry that holds its tags, if it has any
    report_seq    INTEGER,
    documents     INTEGER NOT NULL  -- its rows in run_words
) STRICT;
CREATE INDEX runs_by_status ON runs (workspace_id, archived, status);

CREATE TABLE run_tasks (
    key          INTEGER PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    run          INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    depth        INTEGER NOT NULL, -- below the first task that this workspace sees
    title        TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    waits_on     TEXT,
    question     TEXT NOT NULL,
    since_ms     INTEGER NOT NULL
) STRICT;
CREATE INDEX run_tasks_by_conversation ON run_tasks (conversation);
CREATE INDEX run_tasks_delegated ON run_tasks (run) WHERE depth > 0;
CREATE INDEX run_tasks_waiting ON run_tasks (run) WHERE waits_on IS NOT NULL;
CREATE INDEX run_tasks_by_awaited ON run_tasks (workspace_id, waits_on, run) WHERE waits_on IS NOT NULL;

CREATE TABLE conversations (
    key          INTEGER PRIMARY KEY, -- its first task's
    workspace_id TEXT NOT NULL,
    a            TEXT NOT NULL,
    b            TEXT NOT NULL,
    tasks        INTEGER NOT NULL,
    messages     INTEGER NOT NULL,
    waiting      INTEGER NOT NULL,
    last_seq     INTEGER NOT NULL,
    last_ms      INTEGER NOT NULL,
    last         TEXT NOT NULL,
    last_from    TEXT NOT NULL,
    UNIQUE (workspace_id, a, b)
) STRICT;
CREATE INDEX conversations_by_last ON conversations (workspace_id, last_seq);

-- Amounts are millionths of the currency.
CREATE TABLE run_costs (
    run      INTEGER NOT NULL,
    task_key INTEGER NOT NULL,
    currency TEXT NOT NULL,
    amount   INTEGER NOT NULL,
    PRIMARY KEY (run, task_key, currency)
) STRICT, WITHOUT ROWID;

-- The last running total that an agent reported for one of its sessions.
CREATE TABLE usage_totals (
    workspace_id TEXT NOT NULL,
    session      TEXT NOT NULL,
    amount       INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, session)
) STRICT, WITHOUT ROWID;

-- Never rewritten: each batch adds a document with a run's new words, whose rowid starts with the run's key.
CREATE VIRTUAL TABLE run_words USING fts5 (
    words, marks, content = '', contentless_delete = 1,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);
