-- NULL for a record that is kept for ever, as is each one that guards money or was made before there was a lifetime.
ALTER TABLE idempotency ADD COLUMN expires_ms INTEGER;
CREATE INDEX idempotency_by_expiry ON idempotency (expires_ms) WHERE expires_ms IS NOT NULL;
