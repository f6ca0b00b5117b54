-- The id of each token, key, OAuth grant and peer that has stopped working. A restore reads this table of the database
-- that it replaces, so that they do not come back.
CREATE TABLE revocations (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TRIGGER note_revoked_credential AFTER DELETE ON credentials WHEN old.via != 'session'
BEGIN INSERT OR IGNORE INTO revocations VALUES (old.id); END;
CREATE TRIGGER note_revoked_grant AFTER DELETE ON oauth_grants
BEGIN INSERT OR IGNORE INTO revocations VALUES (old.id); END;
CREATE TRIGGER note_revoked_merchant_key AFTER UPDATE OF revoked_ms ON merchant_keys WHEN new.revoked_ms IS NOT NULL
BEGIN INSERT OR IGNORE INTO revocations VALUES (old.id); END;
CREATE TRIGGER note_revoked_peer AFTER UPDATE OF token_hash ON peers WHEN new.token_hash IS NULL
BEGIN INSERT OR IGNORE INTO revocations VALUES (old.id); END;
