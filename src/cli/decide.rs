//! `approve` and `reject`.

use anyhow::{Result, bail};

use super::output::say;
use super::{Context, Exit, log, person};
use crate::guard::{Decision, Guard};
use crate::inert;
use crate::journal::{Entry, State, Subject, word};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put held text back, or accept flagged text; it is not raised again in its project
    Approve {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<i64>,
        /// Accept the same text in every project
        #[arg(long)]
        everywhere: bool,
    },
    /// Keep held text out, or take flagged text out
    Reject {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<i64>,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (ids, decision, verb) = match self {
            Self::Approve { ids, everywhere } => (ids, Decision::Approve { everywhere }, "approve"),
            Self::Reject { ids } => (ids, Decision::Reject, "reject"),
        };
        let guard = context.guard()?;
        let listed: Vec<String> = ids.iter().map(i64::to_string).collect();
        let person = person::require(&guard, &format!("{verb} {}", listed.join(" ")))?;
        for &id in &ids {
            let is_memory_entry = decision != Decision::Reject && guard.is_memory_entry(id)?;
            if guard.journal.find_item(id)?.is_none() && !is_memory_entry {
                bail!("there is no item {id}; `ctxwarden pending` lists them");
            }
        }
        for id in ids {
            let Some(item) = guard.journal.find_item(id)? else {
                let entry = guard.mark_reviewed(id, &person)?;
                report(
                    context,
                    &guard,
                    &entry,
                    &format!("Marked what entry {id} added to {} as reviewed.", inert::path(&entry.path)),
                )?;
                continue;
            };
            let entries = guard.decide(id, decision, &person)?;
            if entries.is_empty() && !context.json {
                say(format!("Item {id} was already {}.", word(&item.state)))?;
            }
            for entry in &entries {
                report(context, &guard, entry, &describe(&guard, entry)?)?;
            }
            if item.subject == Subject::Config {
                context.reload_daemon()?;
            }
        }
        Ok(Exit::Fine)
    }
}

pub(super) fn report(context: &Context, guard: &Guard, entry: &Entry, message: &str) -> Result<()> {
    if context.json { log::print(context, guard, entry) } else { say(message) }
}

pub(super) fn describe(guard: &Guard, entry: &Entry) -> Result<String> {
    let path = inert::path(&entry.path);
    let Some(&id) = entry.detail.items.first() else {
        return Ok(format!("Changed {path}. Undo: ctxwarden restore {} --before", entry.id));
    };
    let item = guard.journal.item(id)?;
    let is_approved = item.state == State::Approved;
    let effect = match (&item.subject, is_approved) {
        (Subject::Config, true) => {
            return Ok(format!("Approved {id}: the new configuration is in force. Undo: edit {path}"));
        }
        (Subject::Oversize { .. }, true) => {
            return Ok(format!("Approved {id}: {path} is back, unchecked while it is past the size limit."));
        }
        (Subject::Spread | Subject::Notice, false) => return Ok(format!("Rejected {id}, which closes it.")),
        (Subject::Spread | Subject::Notice, true) => format!("it is allowed in {path}"),
        (Subject::Config, false) => "the old configuration stays in force".to_owned(),
        (Subject::Write | Subject::AgentWrites { .. } | Subject::Unlink { .. }, _) => {
            format!("the change to {path} {}", if is_approved { "stands" } else { "is undone" })
        }
        (_, true) if entry.before != entry.after => format!("it is back in {path}"),
        (_, true) => format!("it is in {path}"),
        (_, false) => format!("it is out of {path}"),
    };
    Ok(match is_approved {
        true => format!("Approved {id}: {effect}. Undo: ctxwarden reject {id}"),
        false => format!("Rejected {id}: {effect}. Undo: ctxwarden approve {id}"),
    })
}
