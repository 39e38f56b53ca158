-- Versions as compressed differences. `versions` keeps the hashes of those that `gc` has dropped, and the text of
-- those that are not packed yet.
--
-- A version is the first `head` bytes of its base, then `middle`, then the last `tail` bytes of its base. `middle` is
-- compressed by Zstandard with the rest of the base as its prefix. `number` counts the versions of one file.
CREATE TABLE deltas (
    id INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    number INTEGER NOT NULL,
    base INTEGER,
    head INTEGER NOT NULL,
    tail INTEGER NOT NULL,
    middle BLOB NOT NULL
);
-- Packing a long history takes too long for the hook that may be running this migration.
INSERT INTO meta SELECT 'packed up to', 0 FROM entries LIMIT 1;

-- The search indexes. They are derived from the tables above, and may lag behind them.
CREATE VIRTUAL TABLE entry_terms USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
CREATE VIRTUAL TABLE change_terms USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
-- The text of a change is indexed once, under its first entry. Later entries with the same versions and items repeat it.
CREATE TABLE changes (digest INTEGER PRIMARY KEY, change INTEGER NOT NULL);
CREATE TABLE repeats (change INTEGER NOT NULL, entry INTEGER NOT NULL, PRIMARY KEY (change, entry)) WITHOUT ROWID;

CREATE INDEX versions_dropped ON versions (hash) WHERE content IS NULL;
CREATE INDEX reads_by_agent ON reads (agent, time);
