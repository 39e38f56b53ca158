//! Which session read which file, and when. Nothing here expires, since an incident can be found late.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;

use super::announcements::{get_keys, packed};
use super::{Journal, Result, column};
use crate::text::Key;

#[derive(Clone, Debug)]
pub struct Read {
    pub agent: String,
    pub session: String,
    /// The file was read between these two times.
    pub since: Timestamp,
    pub time: Timestamp,
    /// The lines that were sent, if the agent shows us its prompt.
    pub lines: Option<HashSet<Key>>,
}

impl Journal {
    /// Keeps only what is new for the session: a file that has changed, or lines that it had not sent.
    pub fn save_read(&self, path: &Path, read: &Read) -> Result<()> {
        let (path, Read { agent, session, .. }) = (column::path(path), read);
        let mut lines = read.lines.clone();
        if let Some(lines) = &mut lines {
            let sql =
                "SELECT lines FROM reads WHERE path = ? AND agent = ? AND session = ? AND lines NOT NULL";
            for known in self.all(sql, (path, agent, session), |row| get_keys(row, 0))? {
                lines.retain(|line| !known.contains(line));
            }
            if lines.is_empty() {
                return Ok(());
            }
        }
        let sql = "INSERT OR IGNORE INTO reads VALUES \
                   (?1, ?2, ?3, iif(?6 IS NULL, (SELECT max(id) FROM entries WHERE path = ?1), NULL), ?4, ?5, ?6)";
        let (since, time) = (read.since.as_microsecond(), read.time.as_microsecond());
        self.execute(sql, (path, agent, session, since, time, lines.as_ref().map(packed)))
    }

    /// Oldest first.
    pub fn reads(&self, path: &Path) -> Result<Vec<Read>> {
        let sql = "SELECT agent, session, since, time, lines, lines NOT NULL FROM reads WHERE path = ? ORDER BY time";
        self.all(sql, [column::path(path)], |row| {
            Ok(Read {
                agent: row.get(0)?,
                session: row.get(1)?,
                since: column::time(row.get(2)?),
                time: column::time(row.get(3)?),
                lines: row.get::<_, bool>(5)?.then(|| get_keys(row, 4)).transpose()?,
            })
        })
    }

    /// When each agent's hooks first told us of a read.
    pub fn first_reads(&self) -> Result<Vec<(String, Timestamp)>> {
        // This jumps from each agent to the next in the index, where GROUP BY would read every row.
        let sql = "WITH RECURSIVE agents(name) AS (
                       SELECT min(agent) FROM reads
                       UNION ALL SELECT (SELECT min(agent) FROM reads WHERE agent > name) FROM agents WHERE name NOTNULL)
                   SELECT name, (SELECT min(time) FROM reads WHERE agent = name) FROM agents WHERE name NOTNULL";
        self.all(sql, [], |row| Ok((row.get(0)?, column::time(row.get(1)?))))
    }
}
