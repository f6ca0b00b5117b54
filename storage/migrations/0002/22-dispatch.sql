ALTER TABLE tasks ADD COLUMN priority TEXT NOT NULL DEFAULT 'normal';
ALTER TABLE tasks ADD COLUMN due_ms INTEGER; -- the sender's deadline
-- The store was restored during this attempt, so it may have lost part of what the agent reported.
ALTER TABLE tasks ADD COLUMN may_have_gap INTEGER NOT NULL DEFAULT 0;
-- For a worker that takes no more tasks of some depths.
CREATE INDEX tasks_queued_by_depth ON tasks (address_id, depth, turn_ms) WHERE (phase = 'queued' OR phase = 'lost');
CREATE INDEX tasks_retrying ON tasks (address_id) WHERE phase = 'retrying';

-- The retry policy.
ALTER TABLE addresses ADD COLUMN max_retries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE addresses ADD COLUMN retry_backoff_s REAL NOT NULL DEFAULT 10;

-- What came of the last call to an address's endpoint. There is no row until there has been one.
CREATE TABLE endpoint_checks (
    address_id  TEXT PRIMARY KEY REFERENCES addresses,
    unreachable TEXT NOT NULL -- the cause, or empty if it answered
) STRICT, WITHOUT ROWID;
INSERT INTO endpoint_checks SELECT id, '' FROM addresses WHERE sealed_endpoint IS NOT NULL AND card IS NOT NULL;

-- For an agent that makes up its own context ids: which one it gave to the conversation that the node calls `id`.
CREATE TABLE agent_contexts (
    id     TEXT PRIMARY KEY,
    own_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Tasks below a run's first that have failed or been rejected, and not been retried.
ALTER TABLE runs ADD COLUMN failed_tasks INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET failed_tasks = (
    SELECT count(*) FROM activity a INDEXED BY activity_by_run CROSS JOIN tasks t ON t.number = a.task
    WHERE a.run = runs.key AND a.task != runs.key / 2 AND NOT t.to_person
    AND a.state IN ('TASK_STATE_FAILED', 'TASK_STATE_REJECTED')
    AND a.seq <= (SELECT seq FROM run_index_positions p WHERE p.workspace_id = runs.workspace_id)
)
WHERE tasks > 1;
CREATE INDEX runs_with_failures ON runs (workspace_id, archived) WHERE (failed OR failed_tasks > 0);
ALTER TABLE run_tasks ADD COLUMN retried INTEGER NOT NULL DEFAULT 0;
