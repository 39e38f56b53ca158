//! Indexes each entry by its folders, its session and the names of its writer.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Batch, Document, Index};
use crate::journal::{Filter, Journal, Result, column};

const BATCH_ENTRIES: i64 = 2000;
/// The part of a session's id that is indexed. FTS5 would cut a much longer term.
const MAX_SESSION_BYTES: usize = 1000;

/// SQL for the names by which `--writer` finds an entry, as a JSON array.
pub const WRITER_NAMES: &str = "iif(json_valid(writer), (SELECT json_group_array(name) FROM (
    SELECT value AS name FROM json_each(json_extract(
        writer, '$.kind', '$.agent', '$.process.name', '$.package', '$.package_manager', '$.author'))
    UNION ALL SELECT value ->> 'author'
    FROM json_each(iif(writer ->> 'kind' = 'git' AND json_valid(detail), detail, '{}'), '$.commits'))), '[]')";

/// The full-text query for the entries that may pass the filter. `None` if it asks nothing that is indexed.
pub fn query_for(filter: &Filter) -> Option<String> {
    let memory = filter.memory.own.iter().chain(&filter.memory.shared);
    let paths = filter.path.as_ref().map(|path| {
        let terms: Vec<String> = memory.chain([path]).map(|path| path_term(path)).collect();
        format!("({})", terms.join(" OR "))
    });
    let star = if filter.is_whole_session { "" } else { "*" };
    let session = filter.session.as_deref().map(|start| session_term(start) + star);
    let parts: Vec<String> =
        [paths, session, filter.writer.as_deref().map(name_term)].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(" AND "))
}

fn hashed(kind: char, bytes: &[u8]) -> String {
    format!("{kind}{}", &blake3::hash(bytes).to_hex()[..12])
}

fn path_term(path: &Path) -> String {
    hashed('p', path.components().as_path().as_os_str().as_encoded_bytes())
}

fn name_term(name: &str) -> String {
    hashed('w', name.to_ascii_lowercase().as_bytes())
}

/// It is not hashed, because a session is also found by the start of its id.
fn session_term(session: &str) -> String {
    format!("s{}", hex::encode(&session.as_bytes()[..session.len().min(MAX_SESSION_BYTES)]))
}

impl Journal {
    pub(super) fn terms_after(&self, last: i64) -> Result<Batch> {
        let sql = format!(
            "SELECT id, path, iif(json_valid(writer), writer ->> 'session', NULL), {WRITER_NAMES}
             FROM entries WHERE id > ? ORDER BY id LIMIT {BATCH_ENTRIES}"
        );
        let documents = self.all(&sql, [last], |row| {
            let mut terms = BTreeSet::from_iter(column::get_path(row, 1)?.ancestors().map(path_term));
            terms.extend(row.get_ref(2)?.as_str().ok().map(session_term));
            let names: Vec<serde_json::Value> = column::get_json(row, 3)?;
            terms.extend(names.iter().filter_map(|name| name.as_str()).map(name_term));
            Ok(Document { id: row.get(0)?, terms: terms.into_iter().collect() })
        })?;
        Ok(Batch { last: documents.last().map(|last| last.id), documents, links: Vec::new() })
    }

    pub fn sessions_starting_with(&self, start: &str) -> Result<Vec<String>> {
        let _snapshot = self.snapshot()?;
        let indexed = self.indexed_up_to(Index::Terms)?;
        let sql = "SELECT DISTINCT writer ->> 'session' FROM entries \
                   WHERE id > ?2 AND instr(writer, ?1) AND instr(writer ->> 'session', ?1) = 1";
        let mut sessions =
            BTreeSet::from_iter(self.all(sql, (start, indexed), |row| row.get::<_, String>(0))?);
        if indexed.0 > 0 {
            let sql = format!(
                "SELECT term, writer ->> 'session' FROM {} CROSS JOIN entries ON id = doc WHERE term >= ? LIMIT 1",
                self.postings(Index::Terms)?
            );
            // Each step jumps to the next session, past all the entries of this one.
            let (first, mut next) = (session_term(start), session_term(start));
            while let Some((term, session)) = self
                .one(&sql, [&next], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?)))?
                .filter(|(term, _)| term.starts_with(&first))
            {
                sessions.extend(session.filter(|session| session.starts_with(start)));
                next = term + "0";
            }
        }
        Ok(sessions.into_iter().collect())
    }
}
