-- From this format on, an entry's `detail` lists the items, approvals and controls that it changed.

-- That a hold is waiting for git is told by `due`, and no longer by a stored sentence.
UPDATE items SET findings = replace(
    findings, 'It will be held when the git operation ends. Then the', 'While it is held, the'
) WHERE due;
-- A hold no longer leaves the working tree modified.
UPDATE items SET findings = replace(
    findings,
    'While it is held, the working tree is modified: `git pull` may refuse, and `git commit -a` would commit the removal. To go on, commit the removal on purpose, or approve the text.',
    'It came by git. `ctxwarden show` tells what `git pull` and `git commit -a` do while it is held. To remove it for everyone, reject it and commit the change.'
);

-- The project folder that each item belongs to, by name and by identity. `was_held` marks a held item that ended
-- only because its file or folder went.
CREATE TABLE places (item INTEGER PRIMARY KEY, folder TEXT NOT NULL, inode INTEGER, born INTEGER, was_held INTEGER NOT NULL);
CREATE INDEX places_by_inode ON places (inode);

-- Entries of settings files as written, and the text of memory rows, encrypted. Only undo reads them.
CREATE TABLE originals (
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    time INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (scope, key)
);
-- Memory databases are read again, so that their rows get originals.
UPDATE stores SET stamp = '';
-- Format 2 copied whole settings files into the journal while it rewrote them.
INSERT INTO meta SELECT 'scrub owed', '' FROM files WHERE layer = 'settings' LIMIT 1;

-- A memory that is copied keeps its origin, so each write is compared with these entries.
CREATE INDEX entries_from_outside ON entries (id) WHERE instr(detail, '"kind":"outside"');

-- Each time that a session read a file, once for each state of the file. Unlike `loads`, these last as long as the
-- entries. The read was between `since` and `time`. `lines` has hashes of what was sent, if the agent shows its prompt.
CREATE TABLE reads (
    path TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    last_entry INTEGER,
    since INTEGER NOT NULL,
    time INTEGER NOT NULL,
    lines BLOB,
    UNIQUE (path, agent, session, last_entry)
);
INSERT INTO reads
SELECT path, substr(session, 1, instr(session, ' ') - 1), substr(session, instr(session, ' ') + 1), NULL, coalesce((
    SELECT min(entries.time) FROM json_each(loads.items) held
    JOIN items ON items.id = held.value JOIN entries ON entries.id = items.entry
), time), time, NULL FROM loads;
