-- Times are microseconds since 1970. Entries and items draw their ids from one counter.

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- The chain. `before`, `written` and `after` name versions: the file as it was, as the writer
-- left it, and as we left it. NULL means that there was no file.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    path TEXT NOT NULL,
    action TEXT NOT NULL,
    writer TEXT NOT NULL,
    before BLOB,
    written BLOB,
    after BLOB,
    detail TEXT NOT NULL,
    mac BLOB NOT NULL
);
CREATE INDEX entries_by_path ON entries (path, id);
CREATE INDEX entries_by_time ON entries (time);

-- `content` is NULL once `gc` has dropped it.
CREATE TABLE versions (hash BLOB NOT NULL UNIQUE, content BLOB);

-- Enrolled folders. `kind` is 'watched', 'configured' or 'agent'.
CREATE TABLE roots (
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT NOT NULL,
    active INTEGER NOT NULL,
    PRIMARY KEY (path, kind, agent)
) WITHOUT ROWID;

-- `baseline` outlives a deletion or an emptying; `current` is what we last left on disk.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    layer TEXT NOT NULL,
    baseline BLOB,
    current BLOB,
    mode INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_baseline ON files (baseline);

-- The entry that brought each accepted line, and when the line last left its file. `arrived` is 0
-- for text that was not newly written: found at enrolment, checked out or moved.
CREATE TABLE lines (
    key BLOB NOT NULL,
    project TEXT NOT NULL,
    path TEXT NOT NULL,
    entry INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    reviewed INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (key, project, path)
) WITHOUT ROWID;

CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    project TEXT NOT NULL,
    key BLOB NOT NULL,
    state TEXT NOT NULL,
    due INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    findings TEXT NOT NULL,
    UNIQUE (key, path)
);
CREATE INDEX items_by_state ON items (state, path);

-- Lines that a person approved. An empty project means everywhere.
CREATE TABLE approvals (key BLOB NOT NULL, project TEXT NOT NULL, PRIMARY KEY (key, project)) WITHOUT ROWID;

-- Imports and links from guarded files.
CREATE TABLE refs (
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    is_link INTEGER NOT NULL,
    guarded INTEGER NOT NULL,
    -- The content of the link, if the source itself is one.
    spelling TEXT NOT NULL,
    PRIMARY KEY (source, target)
) WITHOUT ROWID;
CREATE INDEX refs_by_target ON refs (target);

-- Imports and links whose target may be copied and rewritten.
CREATE TABLE trusted_refs (source TEXT NOT NULL, target TEXT NOT NULL, PRIMARY KEY (source, target)) WITHOUT ROWID;

-- The commits that each repository had at enrolment.
CREATE TABLE tips (project TEXT PRIMARY KEY, commits TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE gaps (path TEXT PRIMARY KEY, cause TEXT NOT NULL) WITHOUT ROWID;

-- A rewrite that is owed or under way. NULL means no file.
CREATE TABLE intents (path TEXT PRIMARY KEY, old BLOB, new BLOB);

-- Files that a swap displaced. `seen` has been merged back; `merging` will have been, once the
-- intent for `path` is carried out.
CREATE TABLE displaced (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    time INTEGER NOT NULL,
    seen BLOB NOT NULL,
    merging BLOB
);
CREATE INDEX displaced_by_path ON displaced (path);

-- What the user has yet to be told.
CREATE TABLE alerts (id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, item INTEGER);
