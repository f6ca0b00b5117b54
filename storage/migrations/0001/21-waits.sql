-- One row for each task that has stopped to ask something. The task's actor owns it.
CREATE TABLE waits (
    task               INTEGER PRIMARY KEY REFERENCES tasks,
    task_id            TEXT NOT NULL,
    address_id         TEXT NOT NULL,    -- the task's recipient
    to_person          INTEGER NOT NULL,
    question_id        INTEGER NOT NULL, -- the status event that asked it
    question_json      BLOB NOT NULL,
    since_ms           INTEGER NOT NULL,
    who                TEXT NOT NULL,    -- the handle that is waited for
    person_id          TEXT,             -- NULL unless that is a person's
    workspace_id       TEXT,             -- theirs, whose policy governs; for an anonymous caller, the asker's
    asker              TEXT NOT NULL,
    asker_person_id    TEXT,
    asker_workspace_id TEXT,
    reminders          INTEGER NOT NULL,
    reminded_ms        INTEGER,
    backup_id          TEXT,             -- the person that it was escalated to
    expires_ms         INTEGER,
    opener             BLOB              -- for the node's own approvals, where the verdict goes
) STRICT;
CREATE INDEX waits_by_workspace ON waits (workspace_id, since_ms);
CREATE INDEX waits_by_asker ON waits (asker_workspace_id, since_ms) WHERE asker_workspace_id IS NOT workspace_id;
CREATE INDEX waits_by_person ON waits (person_id, since_ms) WHERE person_id IS NOT NULL;
CREATE INDEX waits_by_backup ON waits (backup_id, since_ms) WHERE backup_id IS NOT NULL;
CREATE INDEX waits_by_address ON waits (address_id);

-- The tasks that a person has not answered are that person's queue.
CREATE TRIGGER count_new_wait AFTER INSERT ON waits WHEN new.to_person BEGIN
    INSERT INTO queue_depths VALUES (new.address_id, 1) ON CONFLICT DO UPDATE SET depth = depth + 1;
END;
CREATE TRIGGER count_ended_wait AFTER DELETE ON waits WHEN old.to_person BEGIN
    UPDATE queue_depths SET depth = depth - 1 WHERE address_id = old.address_id;
END;

CREATE TABLE wait_policies (
    workspace_id     TEXT PRIMARY KEY REFERENCES workspaces,
    remind_after_s   INTEGER,
    escalate_after_s INTEGER,
    backup_id        TEXT REFERENCES people,
    cancel_after_s   INTEGER
) STRICT;
