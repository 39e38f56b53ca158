//! Imports and links: the files that agents load because a guarded file points at them.

use std::path::{Path, PathBuf};

use rusqlite::Row;

use super::{Journal, Result, Tx, column, state::TRUST};
use crate::model::{Action, Writer};

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_link: bool,
    /// The source has an agent read the target, and does not paste it in.
    pub is_order: bool,
    /// Whether the target may be copied and rewritten. If not, it is only read and judged.
    pub guarded: bool,
    /// The content of the link, if the source itself is one.
    pub spelling: Option<PathBuf>,
}

const SELECT: &str = "SELECT refs.*, (source, target) IN orders AS is_order FROM refs";

fn read(row: &Row<'_>) -> rusqlite::Result<Reference> {
    Ok(Reference {
        source: column::get_path(row, 0)?,
        target: column::get_path(row, 1)?,
        is_link: row.get(2)?,
        is_order: row.get(5)?,
        guarded: row.get(3)?,
        spelling: Some(column::get_path(row, 4)?).filter(|path| !path.as_os_str().is_empty()),
    })
}

impl Journal {
    pub fn references_from(&self, source: &Path) -> Result<Vec<Reference>> {
        let mut references = self.all(&format!("{SELECT} WHERE source = ?"), [column::path(source)], read)?;
        references.sort_by(|a, b| a.target.cmp(&b.target));
        Ok(references)
    }

    /// Those that guard their target come first, links before imports, and those before orders.
    pub fn references_to(&self, target: &Path) -> Result<Vec<Reference>> {
        self.all(
            &format!("{SELECT} WHERE target = ? ORDER BY guarded DESC, is_link DESC, is_order"),
            [column::path(target)],
            read,
        )
    }

    /// `references` is in order of target.
    pub fn set_references(&self, source: &Path, references: &[Reference]) -> Result<()> {
        if self.references_from(source)? == references {
            return Ok(());
        }
        self.transaction(|| self.replace_references(source, references))
    }

    /// Whether some name in the folder `from` is known to lead into the folder `to`.
    pub fn has_links_between(&self, from: &Path, to: &Path) -> Result<bool> {
        let sql = format!("{SELECT} WHERE is_link AND {}", column::at_or_below("source"));
        Ok(self.all(&sql, [column::path(from)], read)?.iter().any(|link| link.target.starts_with(to)))
    }

    pub fn guard_reference(&self, source: &Path, target: &Path) -> Result<()> {
        let values = (column::path(source), column::path(target));
        self.execute("UPDATE refs SET guarded = true WHERE source = ? AND target = ?", values)
    }

    fn replace_references(&self, source: &Path, references: &[Reference]) -> Result<()> {
        self.execute("DELETE FROM refs WHERE source = ?", [column::path(source)])?;
        self.execute("DELETE FROM orders WHERE source = ?", [column::path(source)])?;
        for reference in references {
            let values = (
                column::path(source),
                column::path(&reference.target),
                reference.is_link,
                reference.guarded,
                column::path(reference.spelling.as_deref().unwrap_or(Path::new(""))),
            );
            self.execute("INSERT OR REPLACE INTO refs VALUES (?, ?, ?, ?, ?)", values)?;
            if reference.is_order {
                self.execute("INSERT OR IGNORE INTO orders VALUES (?, ?)", (values.0, values.1))?;
            }
        }
        Ok(())
    }

    /// Trusts or distrusts under an entry of its own, if that changes anything.
    pub fn set_trusted(&self, source: &Path, target: &Path, is_trusted: bool) -> Result<()> {
        if self.is_trusted(source, target)? != is_trusted {
            self.record(&self.folder, Action::Configured, &Writer::default(), |tx| {
                let verb = if is_trusted { "may" } else { "may no longer" };
                tx.entry.detail.note = format!("{} {verb} bring in {}", source.display(), target.display());
                tx.set_trusted(source, target, is_trusted)
            })?;
        }
        Ok(())
    }

    pub fn is_trusted(&self, source: &Path, target: &Path) -> Result<bool> {
        self.any(
            "SELECT 1 FROM trusted_refs WHERE source = ? AND target = ?",
            (column::path(source), column::path(target)),
        )
    }
}

impl Tx<'_> {
    /// `source` is a link, or the project of an import; `target` is where it really leads.
    pub fn set_trusted(&mut self, source: &Path, target: &Path, is_trusted: bool) -> Result<()> {
        let sql = match is_trusted {
            true => "INSERT OR IGNORE INTO trusted_refs VALUES (?, ?)",
            false => "DELETE FROM trusted_refs WHERE source = ? AND target = ?",
        };
        let values = (column::path(source), column::path(target));
        self.tracked((TRUST, "source = ? AND target = ?"), values, |journal| journal.execute(sql, values))
    }
}
