-- With tasks_queued and tasks_leased, this finds all of an address's unfinished tasks. A task that only queues, runs
-- and ends is never in it.
CREATE INDEX tasks_parked ON tasks (address_id) WHERE NOT queued AND NOT leased
    AND state NOT IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED');
