//! Finds the transcript of a writer, and those of its parent and subagents.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::log::{Format, Log};
use super::rows::{self, Budget};
use super::saved::Saved;
use super::{FORMATS, Saving, Unavailable, late};
use crate::catalog::{self, AgentHome};
use crate::dirs::Dirs;
use crate::disk::{Stamp, links};

const MAX_DEPTH: usize = 5;
const MAX_LISTED: usize = 50_000;
const MAX_RELATIVES: usize = 200;
/// A transcript that was last written this long before the file cannot hold the write.
const RECENT: Duration = Duration::from_secs(600);
const MAX_SEARCHED: usize = 16;
const SEARCHED_BYTES: u64 = 1 << 20;
/// Folders beside the transcripts that hold none, and may be large.
const SKIPPED: [&str; 5] = ["memory", "tool-results", "tool-outputs", "checkpoints", "bin"];

pub type Transcript = (&'static Format, PathBuf);

pub fn homes(dirs: &Dirs) -> Vec<AgentHome> {
    catalog::BUILT_IN.agent_homes(&dirs.home, |name| std::env::var(name).ok())
}

pub fn modified(file: &Path) -> Option<SystemTime> {
    Stamp::at(file).map(|stamp| stamp.modified)
}

pub fn transcripts_in(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders, mut listed) = (Vec::new(), vec![(folder.to_owned(), 0)], 0);
    while let Some((folder, depth)) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_LISTED - listed) {
            listed += 1;
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() && name_of(&path).is_some() {
                found.push(path);
            } else if kind.is_dir() && depth < MAX_DEPTH && !SKIPPED.iter().any(|name| path.ends_with(name)) {
                folders.push((path, depth + 1));
            }
        }
    }
    found.sort();
    found
}

/// The name without its extensions, if they are those of a transcript.
pub fn name_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.trim_end_matches(".zst").strip_suffix(".jsonl")
}

/// Gemini names a file after the first eight characters of its session's id.
pub fn is_named_after(file: &Path, session: &str) -> bool {
    let name = name_of(file).unwrap_or_default();
    let id = if name.starts_with("session-") { session.get(..8).unwrap_or(session) } else { session };
    [session, id]
        .iter()
        .any(|id| name.strip_suffix(id).is_some_and(|rest| rest.is_empty() || rest.ends_with(['-', '_'])))
}

/// Every transcript of one agent, or of all.
pub fn all(agent: Option<&str>, dirs: &Dirs) -> Vec<Transcript> {
    let mut found = Vec::new();
    for format in FORMATS.into_iter().filter(|format| agent.is_none_or(|name| name == format.agent)) {
        let data = std::env::var_os("XDG_DATA_HOME").map(|data| Path::new(&data).join(format.agent));
        let own = homes(dirs).into_iter().filter(|home| home.agent == format.agent);
        let mut folders: Vec<PathBuf> =
            own.flat_map(|home| expand_profiles(&home.folder)).chain(data).collect();
        folders.sort();
        folders.dedup();
        let files = folders.iter().flat_map(|folder| transcripts_in(&folder.join(format.folder)));
        found.extend(files.map(|file| (format, file)));
    }
    found
}

fn expand_profiles(folder: &Path) -> Vec<PathBuf> {
    let Some((above, below)) = folder.to_str().and_then(|text| text.split_once("/*")) else {
        return vec![folder.to_owned()];
    };
    let profiles = fs::read_dir(above).into_iter().flatten().flatten();
    profiles.map(|profile| profile.path().join(below.trim_start_matches('/'))).collect()
}

pub fn writers_log(
    saving: &Saving<'_>,
    saved: &Saved<'_>,
    dirs: &Dirs,
    budget: &mut Budget,
) -> Result<Log, Unavailable> {
    let writer = saving.writer;
    let file = writer.transcript.as_ref().map(|file| links::resolve(Path::new(file)).unwrap_or(file.into()));
    let passed = writer.unsaved_transcript.as_deref().map(str::to_owned);
    if passed.is_none() && file.is_none() {
        return late::retry(saving, || search(saving, saved, dirs, budget));
    }
    let file = file.unwrap_or_default();
    let text = passed.or_else(|| budget.read(&file)).ok_or(Unavailable::Missing)?;
    // Some agents run the hooks of another, so the other formats are tried too.
    let mut formats = FORMATS;
    formats.sort_by_key(|format| Some(format.agent) != writer.agent.as_deref());
    let mut logs = formats.into_iter().map(|format| Log::parse(format, &file, &text));
    logs.find(|log| !matches!(log, Err(Unavailable::UnknownFormat)))
        .unwrap_or(Err(Unavailable::UnknownFormat))
}

/// The best transcript so far, and whether waiting could bring a better one.
fn search(
    saving: &Saving<'_>,
    saved: &Saved<'_>,
    dirs: &Dirs,
    budget: &mut Budget,
) -> (Result<Log, Unavailable>, bool) {
    let writer = saving.writer;
    let written = modified(saving.path);
    if writer.session.is_none() && written.is_none() {
        return (Err(Unavailable::Missing), false);
    }
    let mut files = all(writer.agent.as_deref(), dirs);
    let named = writer
        .session
        .as_ref()
        .and_then(|id| files.iter().find(|(_, file)| is_named_after(file, id)))
        .cloned();
    if let Some((format, file)) = named.as_ref().filter(|(format, _)| !format.is_written_late) {
        return (Log::read(format, file, budget), false);
    }
    let since = written.and_then(|time| time.checked_sub(RECENT));
    files.retain(|(_, file)| since.is_some() && modified(file) >= since);
    if let Some((_, session)) = &named {
        files.retain(|(_, file)| file == session || file.starts_with(session.with_extension("")));
    }
    files.sort_by_cached_key(|(_, file)| Reverse(modified(file)));
    files.truncate(MAX_SEARCHED);

    let mut same_folder = Vec::new();
    for (format, file) in &files {
        let Ok(end) = Log::parse(format, file, &rows::tail(file, SEARCHED_BYTES).unwrap_or_default()) else {
            continue;
        };
        if saved.last_call(&end).is_some() {
            return (Log::read(format, file, budget), false);
        }
        if writer.agent.is_some()
            && !end.is_subagent
            && end.cwd.is_some()
            && end.cwd.as_deref() == writer.cwd.as_deref().map(Path::new)
        {
            same_folder.push((*format, file.clone()));
        }
    }
    let only = same_folder.pop().filter(|_| same_folder.is_empty() && writer.session.is_none());
    // Only the last attempt is used, so the earlier ones must not spend the budget.
    let log = named
        .or(only)
        .ok_or(Unavailable::Missing)
        .and_then(|(format, file)| Log::read(format, &file, &mut Budget::default()));
    (log, files.iter().any(|(format, _)| format.is_written_late))
}

/// The session that a person started comes first, then its subagents.
pub fn with_relatives(log: Log, budget: &mut Budget) -> Vec<Log> {
    let format = log.format;
    let mut family = vec![log];
    while family.len() < MAX_DEPTH
        && let Some(parent) =
            (format.parent)(&family[0].file).filter(|file| family.iter().all(|log| log.file != *file))
        && let Ok(parent) = Log::read(format, &parent, budget)
    {
        family.insert(0, parent);
    }
    let mut next = 0;
    while let Some(log) = family.get(next).filter(|log| log.file.is_absolute() || log.file.is_file()) {
        let mut files = (format.subagents)(log);
        files.retain(|file| family.iter().all(|log| log.file != *file));
        files.sort_by_cached_key(|file| Reverse(modified(file)));
        files.truncate(MAX_RELATIVES.saturating_sub(family.len()));
        family.extend(files.iter().filter_map(|file| Log::read(format, file, budget).ok()));
        next += 1;
    }
    family
}
