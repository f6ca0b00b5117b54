-- What a workspace wants to hear. The URL and the secret are in the endpoint of the same id.
CREATE TABLE webhooks (
    id           TEXT PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    events       TEXT NOT NULL, -- separated by spaces
    description  TEXT NOT NULL
) STRICT;
CREATE INDEX webhooks_by_workspace ON webhooks (workspace_id);
