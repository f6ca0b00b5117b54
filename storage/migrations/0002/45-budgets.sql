-- The role of the credential that set the task's budget, which may be lower than its person's.
ALTER TABLE tasks ADD COLUMN budget_role TEXT;
