//! What we put inside the agents, and how the guard tells it from anyone else's hook or extension.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::catalog::Format;
use crate::change::Change;
use crate::disk::{self, Found, links};
use crate::guard::origins::Standing;
use crate::guard::{Guard, Occasion, Target};
use crate::journal::Action;
use crate::policy::{Concern, Verdict};
use crate::{settings, writer};

const EXTENSION: &str = include_str!("../../../packaging/omp/ctxwarden.js");
const BINARY_LINE: &str = "const BINARY = ";

/// Runs only if the binary cannot. Gemini blocks everything on the shell's own status for that,
/// and the others nothing. Status 1 is a warning in them all, and 2 refuses.
const FALLBACK: &str = concat!(
    "|| { echo 'ctxwarden cannot run: reinstall it, or delete its hooks from these settings' >&2; ",
    r#"grep -Eiq '("file_path": ?"|[*] [a-z]+ File: )([^"\]*/)?((agents|claude|gemini|memory)([.](local|override))?[.]md|[^"\]*[.]mdc)["\]' "#,
    "&& exit 2; exit 1; }"
);

/// This program, by a name on `PATH` if it has one: that outlasts an upgrade which moves the file.
pub fn own_binary() -> Result<PathBuf> {
    let running = running_binary().context("cannot find the ctxwarden binary")?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut names = std::env::split_paths(&folders).map(|folder| folder.join("ctxwarden"));
    Ok(names.find(|name| is_own_binary(name)).unwrap_or(running))
}

fn running_binary() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    // Linux marks the path of a daemon whose file was replaced by an upgrade.
    links::resolve(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(&path, Path::new))
        .ok()
}

fn is_own_binary(path: &Path) -> bool {
    path.is_absolute() && links::resolve(path).is_ok_and(|real| Some(real) == running_binary())
}

pub fn hook_command(binary: &Path, agent: &str) -> Result<String> {
    let quoted = binary.to_str().and_then(|path| shlex::try_quote(path).ok());
    let quoted = quoted.context("the path of the ctxwarden binary is not UTF-8; move it to one that is")?;
    Ok(format!("{quoted} hook {agent} {FALLBACK}"))
}

/// The binary and the agent in a command that some release of ctxwarden may have installed.
pub fn parse_hook(command: &str) -> Option<(PathBuf, String)> {
    let mut words = shlex::Shlex::new(command);
    let (binary, verb, agent) = (PathBuf::from(words.next()?), words.next()?, words.next()?);
    let is_named = binary.ends_with("ctxwarden") || command.ends_with(FALLBACK);
    (is_named && verb == "hook").then_some((binary, agent))
}

/// Whether a hook command is exactly what this very program installs.
pub fn is_our_hook(command: &str) -> bool {
    parse_hook(command).is_some_and(|(binary, agent)| {
        agent.chars().all(|letter| letter.is_ascii_lowercase())
            && hook_command(&binary, &agent).is_ok_and(|ours| ours == command)
            && is_own_binary(&binary)
    })
}

pub fn extension_source(binary: &Path) -> String {
    let path = serde_json::Value::from(binary.to_string_lossy());
    EXTENSION.replacen(&format!("{BINARY_LINE}\"ctxwarden\";"), &format!("{BINARY_LINE}{path};"), 1)
}

/// The binary that an extension calls, if some release of ctxwarden may have installed it.
pub fn parse_extension(source: &[u8]) -> Option<PathBuf> {
    let source = str::from_utf8(source).ok().filter(|source| source.starts_with("// ctxwarden"))?;
    let path = source.lines().find_map(|line| line.strip_prefix(BINARY_LINE)?.strip_suffix(';'))?;
    serde_json::from_str(path).ok()
}

/// An omp extension runs inside the agent, so any new code in one is worth a look.
pub fn extension_concern(change: &Change<'_>) -> Option<Concern> {
    let source = change.after.bytes();
    let is_ours = |binary: PathBuf| is_own_binary(&binary) && extension_source(&binary).as_bytes() == source;
    let reason = if parse_extension(source).is_some_and(is_ours) || change.hunks.is_empty() {
        return None;
    } else if parse_extension(change.before.bytes()).is_some() {
        "It removes or alters ctxwarden's own extension; `ctxwarden hooks install omp` puts that back."
    } else {
        change.added().next()?;
        "It adds or changes code that omp runs in every session."
    };
    Some(Concern::new(Verdict::Flag, "extension", reason))
}

/// Gives a file's new content from its present one. `None` is no file.
pub type Refit<'a> = &'a dyn Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>>;

/// A file of an agent's, through any links. `None` is no file.
pub fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    let found = disk::read_through_links(path);
    match found.with_context(|| format!("cannot read {}", path.display()))? {
        Found::Oversize(_) => bail!("{} is too large; make it smaller", path.display()),
        found => Ok(found.into_snapshot().map(|file| file.bytes)),
    }
}

/// Returns whether the file changed.
pub fn refit_unrecorded(path: &Path, refit: Refit<'_>) -> Result<bool> {
    let present = read_file(path)?;
    let wanted = refit(present.as_deref())?;
    if wanted != present {
        disk::replace(path, wanted.as_deref())
            .with_context(|| format!("cannot write {}; make it writable and try again", path.display()))?;
    }
    Ok(wanted != present)
}

impl Guard {
    /// Changes the file and takes the result as the baseline, so that it raises no alarm.
    pub fn refit(&self, path: &Path, note: &str, refit: Refit<'_>) -> Result<bool> {
        let real = links::resolve(path)?;
        // What others wrote before is judged first, or it would be accepted along with ours.
        self.settle([path.to_owned(), real.clone()], Occasion::Change)?;
        let Some(target) = self.locate(&real)? else { return refit_unrecorded(path, refit) };
        let _lock = self.lock(&real)?;
        if !refit_unrecorded(path, refit)? {
            return Ok(false);
        }
        let found = disk::read(&real)?.into_snapshot();
        let kept = found.as_ref().map(|found| compared_form(&target, &found.bytes)).transpose()?;
        let mut file = self.file_record(&target)?;
        file.mode = found.map_or(file.mode, |found| found.mode);
        let previous = self.journal.content(file.current)?;
        self.journal.transaction(|| {
            let mut entry = self.journal.draft(&real, Action::Configured, &writer::caller())?;
            (entry.before, entry.detail.note) = (file.current, note.to_owned());
            self.advance(&target, file, &mut entry, Some(&previous), kept.as_deref(), Standing::Reviewed)?;
            entry.written = entry.after;
            self.journal.append(&entry).map(|()| true)
        })
    }
}

/// What the journal keeps of a file: of settings, only the guarded keys.
pub(super) fn compared_form(target: &Target, content: &[u8]) -> Result<Vec<u8>> {
    Ok(match target.format {
        Format::Keys => settings::extract(&target.path, content)?.to_text().into_bytes(),
        _ => content.to_vec(),
    })
}
