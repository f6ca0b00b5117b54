-- The addresses whose last presence event was `address.online`.
CREATE TABLE announced_online (address_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
