-- Writes that an agent's hook said were coming. Only hashes of their text are kept.
CREATE TABLE announcements (
    path TEXT NOT NULL,
    call BLOB NOT NULL,
    time INTEGER NOT NULL,
    writer TEXT NOT NULL,
    is_command INTEGER NOT NULL,
    result BLOB,
    words BLOB NOT NULL,
    PRIMARY KEY (path, call)
);

-- What each session of an agent loaded: a version, and the items that had not yet left the file.
CREATE TABLE loads (
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    version BLOB NOT NULL,
    items TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (session, path, version, items)
) WITHOUT ROWID;
CREATE INDEX loads_by_time ON loads (time);

-- What happens once in a session or an agent's process, such as the first prompt.
CREATE TABLE milestones (name TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX milestones_by_time ON milestones (time);

-- Memory databases as we last saw them. `judged` is the hashes of the rows that may be recalled.
CREATE TABLE stores (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, problem TEXT, judged BLOB NOT NULL);
