-- Addresses that have a wake webhook. Its URL, secrets and template are sealed in its delivery endpoint.
CREATE TABLE wakes (
    address_id TEXT PRIMARY KEY REFERENCES addresses,
    woken_ms   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
