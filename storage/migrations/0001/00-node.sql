CREATE TABLE node (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    key_check BLOB NOT NULL -- tells the right key file from a wrong one
) STRICT;

-- Durable messages between actors (due_ms 0) and timers.
CREATE TABLE letters (
    id        INTEGER PRIMARY KEY,
    kind      TEXT NOT NULL, -- kind and key name the receiving actor
    key       TEXT NOT NULL,
    name      TEXT NOT NULL, -- the message's class
    body      BLOB NOT NULL,
    due_ms    INTEGER NOT NULL,
    timer     TEXT,
    set_aside TEXT           -- the crash that it keeps causing
) STRICT;
CREATE INDEX letters_by_receiver ON letters (kind, key, due_ms);
CREATE INDEX letters_by_due ON letters (due_ms);
CREATE UNIQUE INDEX letters_by_timer ON letters (kind, key, timer) WHERE timer IS NOT NULL;
CREATE INDEX letters_set_aside ON letters (id) WHERE set_aside IS NOT NULL;
