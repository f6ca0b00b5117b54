-- How often the address's retry policy has run the task again, and the failed task that it is a retry of, by hand.
ALTER TABLE tasks ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN retry_of TEXT;
CREATE INDEX tasks_by_retried ON tasks (retry_of) WHERE retry_of IS NOT NULL;

-- The calls that each attempt of a task has made with its task token. The task's actor owns these rows.
CREATE TABLE delegations (
    task       INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt    INTEGER NOT NULL,
    digest     TEXT NOT NULL,    -- of the recipient and the content
    ordinal    INTEGER NOT NULL, -- how many calls with this digest the attempt made before
    message_id TEXT NOT NULL,
    turn_seq   INTEGER NOT NULL,
    call_id    TEXT NOT NULL,    -- the child task's id, or the fingerprint of a follow-up
    PRIMARY KEY (task, attempt, digest, ordinal)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX delegations_by_message ON delegations (task, attempt, digest, message_id);

-- Finds a repeated follow-up without walking the task's other messages.
CREATE INDEX task_events_by_fingerprint ON task_events (task, subject) WHERE kind = 'message' AND subject IS NOT NULL;
