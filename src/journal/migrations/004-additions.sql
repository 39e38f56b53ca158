-- The references by which a rule orders its target read, where an import has it pasted in. They are no column of
-- `refs`, because a daemon of the previous release may still be writing there.
CREATE TABLE orders (source TEXT NOT NULL, target TEXT NOT NULL, PRIMARY KEY (source, target)) WITHOUT ROWID;

-- What each settings file makes an agent load or run, beyond the catalog.
CREATE TABLE additions (
    source TEXT NOT NULL,
    folder TEXT NOT NULL,
    added TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (source, folder, added)
) WITHOUT ROWID;
