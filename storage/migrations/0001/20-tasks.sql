-- A task's present state. What was said and produced is in task_events.
CREATE TABLE tasks (
    number              INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL UNIQUE,
    address_id          TEXT NOT NULL REFERENCES addresses,
    workspace_id        TEXT,             -- the recipient's; for a person, the sender's if they are in it, else their oldest
    sender_id           TEXT,             -- NULL for an anonymous caller, and for the node itself
    sender_handle       TEXT,             -- NULL for an anonymous caller
    sender_workspace_id TEXT,
    context_id          TEXT NOT NULL,
    parent_id           TEXT,
    run_id              TEXT NOT NULL,    -- the task at the top of the delegation
    depth               INTEGER NOT NULL,
    created_ms          INTEGER NOT NULL,
    state               TEXT NOT NULL,
    status_ms           INTEGER NOT NULL,
    last_seq            INTEGER NOT NULL,
    input_bytes         INTEGER NOT NULL,
    output_bytes        INTEGER NOT NULL,
    message_only        INTEGER NOT NULL, -- the agent answered with a bare message
    open_children       INTEGER NOT NULL,
    unread              INTEGER NOT NULL, -- messages not yet delivered
    turn_seq            INTEGER NOT NULL, -- the message delivered last
    turn_ms             INTEGER NOT NULL, -- the place in the queue
    queued              INTEGER NOT NULL,
    leased              INTEGER NOT NULL,
    worker_id           TEXT,
    attempt             INTEGER NOT NULL,
    deliveries          INTEGER NOT NULL, -- of the present turn
    lease_seq           INTEGER NOT NULL, -- last_seq and output_bytes when the attempt began
    lease_bytes         INTEGER NOT NULL,
    last_report         INTEGER NOT NULL, -- the worker's number for the last event stored
    heard_ms            INTEGER NOT NULL,
    agent_task_id       TEXT NOT NULL,
    title               TEXT NOT NULL,    -- how the first message begins
    to_person           INTEGER NOT NULL,
    from_person         INTEGER NOT NULL,
    budget_uc           INTEGER,          -- the most that the sender's workspace may spend in it and below it
    payment             TEXT,             -- NULL for a free task, which uses none of the rest
    hold_id             TEXT,
    price_uc            INTEGER NOT NULL,
    charge_uc           INTEGER,          -- what the agent last reported; once settled, what was captured
    turn_charge_uc      INTEGER,          -- charge_uc when the present turn began
    follow_ups          INTEGER NOT NULL, -- how many more messages the price covers
    deadline_s          INTEGER NOT NULL
) STRICT;
CREATE INDEX tasks_by_sender ON tasks (sender_id, address_id, status_ms) WHERE sender_id IS NOT NULL;
CREATE INDEX tasks_by_context ON tasks (context_id);
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_workspace ON tasks (workspace_id);
CREATE INDEX tasks_from_workspace ON tasks (sender_workspace_id) WHERE sender_workspace_id IS NOT workspace_id;
CREATE INDEX tasks_to_people ON tasks (address_id) WHERE to_person;
CREATE INDEX tasks_from_people ON tasks (sender_id, sender_workspace_id) WHERE from_person;
CREATE INDEX tasks_queued ON tasks (address_id, turn_ms) WHERE queued;
CREATE INDEX tasks_leased ON tasks (address_id) WHERE leased;

CREATE TABLE task_events (
    task        INTEGER NOT NULL REFERENCES tasks,
    seq         INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    at_ms       INTEGER NOT NULL,
    body        BLOB NOT NULL,
    stop        INTEGER NOT NULL, -- 1 ends a send, 2 ends the task
    subject     TEXT,             -- the artifact that it starts, or the fingerprint of a message
    UNIQUE (task, seq)
) STRICT;
-- Status and history are read without walking the chunks.
CREATE INDEX task_events_but_chunks ON task_events (task, seq) WHERE kind != 'artifact';

-- count(*) of tasks_queued, which would cost as much as the queue is long.
CREATE TABLE queue_depths (
    address_id TEXT PRIMARY KEY,
    depth      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_new_task AFTER INSERT ON tasks WHEN new.queued BEGIN
    INSERT INTO queue_depths VALUES (new.address_id, 1) ON CONFLICT DO UPDATE SET depth = depth + 1;
END;
CREATE TRIGGER count_moved_task AFTER UPDATE OF queued ON tasks WHEN new.queued != old.queued BEGIN
    INSERT INTO queue_depths VALUES (new.address_id, 1) ON CONFLICT DO UPDATE SET depth = depth + new.queued - old.queued;
END;
