-- What a task costs at the peer node that its address's endpoint leads to. wire/ledger/peers.py has the stages.
ALTER TABLE tasks ADD COLUMN peer_stage TEXT;
ALTER TABLE tasks ADD COLUMN peer_price_uc INTEGER NOT NULL DEFAULT 0; -- as the peer's card advertised it
ALTER TABLE tasks ADD COLUMN peer_budget_uc INTEGER;                   -- what the peer is given as `budgetUc`
