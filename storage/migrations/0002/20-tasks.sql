-- One column for where a task stands. wire/tasks/lifecycle.py has its values.
ALTER TABLE tasks ADD COLUMN phase TEXT NOT NULL DEFAULT 'ended';
UPDATE tasks SET phase = CASE
    WHEN leased THEN 'leased'
    WHEN queued THEN iif(deliveries, 'lost', 'queued')
    WHEN payment IN ('ordered', 'waiting') THEN 'new'
    ELSE 'waiting'
END
WHERE state NOT IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED');

DROP TRIGGER count_new_task;
DROP TRIGGER count_moved_task;
DROP INDEX tasks_queued;
DROP INDEX tasks_leased;
ALTER TABLE tasks DROP COLUMN queued;
ALTER TABLE tasks DROP COLUMN leased;
CREATE INDEX tasks_queued ON tasks (address_id, turn_ms) WHERE (phase = 'queued' OR phase = 'lost');
CREATE INDEX tasks_leased ON tasks (address_id) WHERE phase = 'leased';

CREATE TRIGGER count_new_task AFTER INSERT ON tasks WHEN new.phase = 'queued' BEGIN
    INSERT INTO queue_depths VALUES (new.address_id, 1) ON CONFLICT DO UPDATE SET depth = depth + 1;
END;
CREATE TRIGGER count_moved_task AFTER UPDATE OF phase ON tasks
WHEN (new.phase IN ('queued', 'lost')) != (old.phase IN ('queued', 'lost')) BEGIN
    INSERT INTO queue_depths VALUES (new.address_id, 1)
    ON CONFLICT DO UPDATE SET depth = depth + iif(new.phase IN ('queued', 'lost'), 1, -1);
END;

-- An address's dispatcher now times the leases of agents that pull, as it does all others.
DELETE FROM letters WHERE name = 'CheckPulledLease';

-- Whatever is delegated from the task is canceled. That can be so of a task that had completed.
ALTER TABLE tasks ADD COLUMN canceled_below INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET canceled_below = 1 WHERE state = 'TASK_STATE_CANCELED';
