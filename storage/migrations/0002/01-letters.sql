-- The kind and key of the actor that sent a letter, and NULL for a timer. Letters keep their order for each sender.
ALTER TABLE letters ADD COLUMN sender TEXT;
DROP INDEX letters_set_aside;
CREATE INDEX letters_set_aside ON letters (kind, key, sender) WHERE set_aside IS NOT NULL;
