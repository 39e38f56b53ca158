//! `diff`, `blame`, `verify`, and the changes that a person makes: `edit`, `restore` and `rollback`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::log::{self, Selection};
use super::output::{self, DIM, GREEN, RED, local_time, paint, say};
use super::{Context, Exit, diff, person, real_path, rollback};

use crate::guard::Guard;
use crate::inert;
use crate::journal::{Action, Entry, Filter, Journal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an entry or item changed; for a file, its latest change
    Diff {
        #[arg(value_name = "ID|FILE")]
        what: String,
    },
    /// Show for each line when it came, from whom, and whether a person reviewed it
    Blame { file: PathBuf },
    /// Edit a guarded file in $VISUAL or $EDITOR; the edit counts as approved, in any mode
    Edit { file: PathBuf },
    /// Make a file what it was just after a journal entry
    Restore {
        id: i64,
        /// Just before the entry instead
        #[arg(long)]
        before: bool,
    },
    /// Undo what a session or writer did, or all since a time; later unrelated edits stay
    Rollback {
        /// Only this file, or the files below this folder
        path: Option<PathBuf>,
        #[command(flatten)]
        selection: Selection,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Check that the journal has not been edited or shortened
    Verify,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Diff { what } => show_diff(context, &what)?,
            Self::Blame { file } => blame(context, &real_path(&file)?)?,
            Self::Edit { file } => edit(context, &real_path(&file)?)?,
            Self::Restore { id, before } => restore(context, id, before)?,
            Self::Rollback { path, selection, dry_run } => {
                return rollback::run(context, path.as_deref(), &selection, dry_run);
            }
            Self::Verify => return verify(context),
        }
        Ok(Exit::Fine)
    }
}

fn show_diff(context: &Context, what: &str) -> Result<()> {
    let guard = context.guard()?;
    let entry = match what.parse() {
        Ok(id) => diff::entry_for(&guard, id)?,
        Err(_) => {
            let filter = Filter { path: Some(real_path(Path::new(what))?), ..Filter::default() };
            let latest = guard.journal.entries(&filter, 1, |entry| Ok(entry.before != entry.written))?.pop();
            latest.with_context(|| {
                format!("the journal has no change of {what}; `ctxwarden log` lists what it has")
            })?
        }
    };
    if context.json {
        let lines =
            diff::unified(&guard.journal.content(entry.before)?, &guard.journal.content(entry.written)?);
        return output::json(
            &json!({"id": entry.id, "path": entry.path.to_string_lossy(), "untrusted_text": lines.join("\n")}),
        );
    }
    log::print(context, &guard, &entry)?;
    diff::print_entry(&guard, &entry)
}

fn blame(context: &Context, path: &Path) -> Result<()> {
    let guard = context.guard()?;
    let mut lines = guard.blame(path)?;
    guard.name_commits(path, &mut lines);
    let whole = lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    let who = |entry: &Entry| match (entry.action, &entry.writer.commit) {
        (Action::Enrolled, None) => "there at enrolment".to_owned(),
        _ => inert::excerpt(&entry.writer.to_string(), 48),
    };
    let width = lines
        .iter()
        .filter_map(|line| line.entry.as_ref())
        .map(|entry| columns(&who(entry)))
        .max()
        .unwrap_or(0);
    let masked = crate::detect::mask_credentials(&whole);
    let mut masked = masked.split('\n');
    for (at, (line, shown)) in lines.iter().zip(inert::lines(&whole)).enumerate() {
        let entry = line.entry.as_ref();
        if context.json {
            output::json(&json!({
                "line": at + 1,
                "untrusted_text": masked.next().unwrap_or_default(),
                "entry": entry.map(|entry| entry.id),
                "time": entry.map(|entry| entry.time),
                "action": entry.map(|entry| entry.action),
                "writer": entry.map(|entry| &entry.writer),
                "reviewed": line.reviewed,
            }))?;
            continue;
        }
        let (id, time, writer) =
            entry.map(|entry| (entry.id.to_string(), local_time(entry.time), who(entry))).unwrap_or_default();
        let origin = format!("{id:>5} {time:<19} {writer}{}", " ".repeat(width - columns(&writer)));
        let review = if line.reviewed { paint(GREEN, "reviewed") } else { " ".repeat(8) };
        say(format!("{} {review} {:>4} │ {shown}", paint(DIM, origin), at + 1))?;
    }
    Ok(())
}

fn columns(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}

pub(super) fn report_change(context: &Context, guard: &Guard, verb: &str, entry: &Entry) -> Result<()> {
    if context.json {
        return log::print(context, guard, entry);
    }
    say(format!("{verb} {}. Undo: ctxwarden restore {} --before", inert::path(&entry.path), entry.id))
}

fn edit(context: &Context, path: &Path) -> Result<()> {
    let guard = context.guard()?;
    let person = person::require(&guard, "edit")?;
    let original = guard.settled_content(path)?;
    // A private copy, under a name that no agent loads.
    let mut copy = tempfile::Builder::new().prefix("edit-").suffix(".md").tempfile_in(&context.dirs.state)?;
    copy.write_all(original.as_deref().unwrap_or_default())?;
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let editor = editor.unwrap_or_else(|| "vi".to_owned());
    let status = std::process::Command::new("/bin/sh")
        .arg("-c")
        .arg(format!("{editor} \"$1\""))
        .arg("sh")
        .arg(copy.path())
        .status()?;
    let edited = std::fs::read(copy.path())?;
    if edited == original.as_deref().unwrap_or_default() {
        ensure!(status.success(), "the editor `{editor}` failed; set VISUAL or EDITOR to one that works");
        return if context.json { Ok(()) } else { say("Nothing changed.") };
    }
    let applied = match status.success() {
        true => guard.edit(path, original, edited, &person),
        false => Err(anyhow::anyhow!("the editor `{editor}` failed")),
    };
    match applied {
        Ok(entry) => report_change(context, &guard, "Edited", &entry),
        Err(error) => {
            bail!("{error:#}; the file is unchanged, and your text is in {}", copy.keep()?.1.display())
        }
    }
}

fn restore(context: &Context, id: i64, before: bool) -> Result<()> {
    let guard = context.guard()?;
    let person = person::require(&guard, &format!("restore {id}"))?;
    ensure!(
        guard.journal.find_item(id)?.is_none(),
        "{id} is an item, not an entry; put its text back with `ctxwarden approve {id}`"
    );
    report_change(context, &guard, "Restored", &guard.restore(id, before, &person)?)
}

fn verify(context: &Context) -> Result<Exit> {
    let checked = match Journal::exists(&context.dirs.state) {
        true => Journal::open(&context.dirs.state).and_then(|journal| journal.verify()),
        false => Ok((0, Vec::new())),
    };
    let (entries, faults) = checked.unwrap_or_else(|error| (0, vec![format!("{error:#}")]));
    if context.json {
        output::json(&json!({"ok": faults.is_empty(), "entries": entries, "faults": faults}))?;
    } else if faults.is_empty() {
        say(format!("The journal is intact. Entries checked: {entries}."))?;
    } else {
        say(paint(RED, "The journal has been changed or damaged:"))?;
        faults.iter().try_for_each(|fault| say(format!("  {}", inert::line(fault))))?;
    }
    Ok(Exit::findings_if(!faults.is_empty()))
}
