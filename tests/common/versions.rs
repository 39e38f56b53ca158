//! Reads the journal's compressed versions with none of the product's code, so that a search for a leak sees them.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

pub fn versions_contain(state: &Path, bytes: &[u8]) -> bool {
    let db =
        Connection::open_with_flags(state.join("journal.db"), OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap();
    // A journal of an earlier format has no such table.
    let Ok(mut rows) = db.prepare("SELECT id, base, head, tail, middle FROM deltas ORDER BY id") else {
        return false;
    };
    let (mut rows, mut contents) = (rows.query([]).unwrap(), HashMap::<i64, Vec<u8>>::new());
    while let Some(row) = rows.next().unwrap() {
        let base = row.get::<_, Option<i64>>(1).unwrap().map_or(&[][..], |base| &contents[&base]);
        let [head, tail] = [2, 3].map(|column| row.get::<_, u32>(column).unwrap() as usize);
        let (middle, end) = (row.get::<_, Vec<u8>>(4).unwrap(), base.len() - tail);
        let mut content = base[..head].to_vec();
        zstd::Decoder::with_ref_prefix(&middle[..], &base[head..end])
            .unwrap()
            .read_to_end(&mut content)
            .unwrap();
        content.extend(&base[end..]);
        contents.insert(row.get(0).unwrap(), content);
    }
    contents.values().any(|content| memchr::memmem::find(content, bytes).is_some())
}
