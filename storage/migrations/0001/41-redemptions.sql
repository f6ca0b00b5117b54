CREATE INDEX holds_by_merchant ON holds (merchant_id, created_ms) WHERE merchant_id IS NOT NULL;
