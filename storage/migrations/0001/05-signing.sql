-- A private key is derived from its seed and the key file together, so neither gives it away alone.
CREATE TABLE signing_seeds (
    generation INTEGER PRIMARY KEY,
    seed       BLOB NOT NULL,
    retired_ms INTEGER
) STRICT;
INSERT INTO signing_seeds (seed) VALUES (randomblob(32));
