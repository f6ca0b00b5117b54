-- A person's Slack webhook is the sealed target of a delivery endpoint, and so is not here.
CREATE TABLE notification_settings (
    person_id TEXT PRIMARY KEY REFERENCES people,
    email     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE telegram_bots (
    person_id       TEXT PRIMARY KEY REFERENCES people,
    bot_id          INTEGER NOT NULL UNIQUE, -- Telegram allows one poller for each bot
    username        TEXT NOT NULL,
    sealed_token    BLOB NOT NULL,
    level           TEXT NOT NULL,
    chat_id         INTEGER,                 -- NULL until it is paired
    user_id         INTEGER,
    user_name       TEXT NOT NULL,
    code_hash       BLOB,                    -- of the pairing code
    code_expires_ms INTEGER NOT NULL,
    wrong_codes     INTEGER NOT NULL,
    next_update     INTEGER NOT NULL,
    muted_until_ms  INTEGER NOT NULL
) STRICT;

-- A question as a message in Telegram. The row goes once the message shows that the question is closed.
CREATE TABLE telegram_cards (
    id            TEXT PRIMARY KEY,
    person_id     TEXT NOT NULL REFERENCES telegram_bots ON DELETE CASCADE,
    source        TEXT NOT NULL,
    question_id   TEXT NOT NULL,
    sealed_notice BLOB NOT NULL,
    progress      BLOB NOT NULL, -- what has been pressed, as JSON
    message_id    INTEGER,       -- NULL until it is sent
    outcome       TEXT           -- NULL while it is open
) STRICT;
CREATE INDEX telegram_cards_by_question ON telegram_cards (person_id, source, question_id);
CREATE INDEX telegram_cards_by_message ON telegram_cards (person_id, message_id);
