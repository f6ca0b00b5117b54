-- Letters are stored under their receiver's kind and their class's name, and some of both have changed.
UPDATE letters SET kind = 'dispatcher' WHERE kind = 'address';
UPDATE letters SET kind = 'orphaned-tasks' WHERE kind = 'leftovers';
UPDATE letters SET name = 'EndOrphanedTasks' WHERE name = 'EndLeftovers';
UPDATE letters SET name = 'SaveWallet' WHERE name = 'KeepWallet';

-- A purchase's `cover` is now its `budget`. These bodies hold ids and amounts, and no user's text.
UPDATE letters SET body = CAST(replace(CAST(body AS TEXT), '"cover":', '"budget":') AS BLOB)
WHERE name IN ('ReserveForTask', 'OrderForTask', 'Claim');
UPDATE orders SET purchase_json = CAST(replace(CAST(purchase_json AS TEXT), '"cover":', '"budget":') AS BLOB);

ALTER TABLE chronicles RENAME TO run_index_positions;
ALTER TABLE deliveries RENAME COLUMN haste TO urgency;
