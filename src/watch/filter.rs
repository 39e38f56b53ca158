//! Picks out the few file events that matter. This runs on the event thread, for every event.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::event::{CreateKind, ModifyKind, RenameMode};
use notify::{Event, EventKind};

use crate::catalog::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileEvent {
    /// The writer may not have finished.
    Writing,
    Closed,
    /// Renamed, removed, or given another mode.
    Replaced,
}

#[derive(Debug)]
pub enum Notice {
    File(PathBuf, FileEvent),
    /// A file that is, or may be, renamed onto `target`.
    Temporary {
        temporary: PathBuf,
        target: PathBuf,
    },
    /// A folder came or went; unless it is simply new, its watches are stale.
    Folder {
        path: PathBuf,
        is_new: bool,
    },
    /// A folder is filling with files that do not matter.
    Flood(PathBuf),
    /// Events were dropped.
    Overflow,
}

pub struct EventFilter {
    pub scope: Arc<Scope>,
    /// Files that matter although the catalog does not name them.
    pub targets: HashSet<PathBuf>,
    /// A folder in which every new file is a sync point.
    pub cookies: PathBuf,
    /// The other names of folders that are reached through links.
    pub aliases: HashMap<PathBuf, Vec<PathBuf>>,
}

impl EventFilter {
    pub fn add_notices(&self, event: &Event, notices: &mut Vec<Notice>) {
        if event.need_rescan() {
            notices.push(Notice::Overflow);
        } else if let (EventKind::Modify(ModifyKind::Name(RenameMode::Both)), [from, to]) =
            (event.kind, &event.paths[..])
        {
            if self.matters(to) {
                notices.push(Notice::Temporary { temporary: from.clone(), target: to.clone() });
            }
        } else {
            for path in &event.paths {
                self.add_path_notices(path, event.kind, notices);
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
                for alias in self.aliases.get(folder).into_iter().flatten() {
                    self.add_path_notices(&alias.join(name), event.kind, notices);
                }
            }
        }
    }

    fn matters(&self, path: &Path) -> bool {
        self.scope.classify(path).is_some()
            || self.targets.contains(path)
            || path.parent() == Some(&self.cookies)
    }

    fn add_path_notices(&self, path: &Path, kind: EventKind, notices: &mut Vec<Notice>) {
        let (event, changes_name) = match kind {
            EventKind::Access(_) => (FileEvent::Closed, false),
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => (FileEvent::Replaced, true),
            EventKind::Create(_) => (FileEvent::Writing, true),
            _ => (FileEvent::Writing, false),
        };
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if self.matters(path) {
            notices.push(Notice::File(path.to_owned(), event));
        } else if let Some(database) = name.strip_suffix("-wal").map(|name| path.with_file_name(name)) {
            notices.extend(self.matters(&database).then_some(Notice::File(database, FileEvent::Writing)));
        } else if let Some(target) = temporary_target(name).map(|name| path.with_file_name(name))
            && self.matters(&target)
        {
            notices.push(Notice::Temporary { temporary: path.to_owned(), target });
        }
        let is_new = matches!(kind, EventKind::Create(_));
        // A new link to a folder is reported as a file, and a rename does not say what was renamed.
        let may_be_folder = match kind {
            EventKind::Create(CreateKind::File) | EventKind::Remove(notify::event::RemoveKind::File) => {
                self.scope.follows(path)
            }
            _ => changes_name && self.scope.enters(path),
        };
        if may_be_folder {
            notices.push(Notice::Folder { path: path.to_owned(), is_new });
        }
    }
}

/// `NAME.tmp.PID.HEX` is Claude Code's, and `NAME.UUID.tmp` is Gemini's.
fn temporary_target(name: &str) -> Option<&str> {
    let split = name.split_once(".tmp.").or_else(|| name.strip_suffix(".tmp")?.rsplit_once('.'));
    split.map(|(target, _)| target)
}
