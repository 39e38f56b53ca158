//! The write gate: judges a write that has not been made, and refuses it if anything would be held.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Gatekeeper, require_judged};
use crate::catalog::{Format, secrets};
use crate::disk::{self, links};
use crate::evidence::{Attribution, words_of};
use crate::inert;
use crate::journal::{Announcement, FileRecord};
use crate::model::{Action, Mode, Origin, Trigger, Writer};
use crate::policy::{self, Ruling, Unit};
use crate::settings;
use crate::store::{self, Target, Write};
use crate::text::{Change, Key, decoded, key, line_keys};

/// A refusal goes to the model, which needs no more reasons than this.
const MAX_REASONS: usize = 3;
/// The rest of a refused write is raised when it is made again.
const MAX_ITEMS: usize = 20;

/// What a tool call will do to a file.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Its whole text afterwards. `None` is no file.
    Becomes(Option<String>),
    /// Text that goes in, where the result cannot be foreseen.
    Adds(String),
    /// A shell command that names it.
    Command(String),
    /// Its result is too large, or takes too much work to foresee.
    PastLimit,
}

impl Effect {
    fn limit_passed(&self, target: &Target, present: &str) -> Option<String> {
        if self.is_past_limit(present) {
            return Some(format!(
                "it would take the file past {}, or has too many steps to follow",
                disk::limits()
            ));
        }
        let (Self::Becomes(Some(text)), Format::Keys) = (self, target.format) else { return None };
        match settings::extract(&target.name, text.as_bytes()) {
            Err(settings::Error::Limit(limit)) => Some(limit.to_string()),
            _ => None,
        }
    }

    fn is_past_limit(&self, present: &str) -> bool {
        match self {
            Self::Becomes(Some(text)) => disk::is_oversize(text.as_bytes()),
            Self::Adds(text) => disk::is_oversize([present, text].concat().as_bytes()),
            Self::Becomes(None) | Self::Command(_) => false,
            Self::PastLimit => true,
        }
    }
}

impl Gatekeeper {
    /// Handles earlier changes, so that they are not taken for the agent's. `None` if the file is not guarded.
    pub fn before_write(&self, path: &Path) -> Result<Option<Target>> {
        let mut names = vec![links::resolve(path).unwrap_or_else(|_| path.to_owned()), path.to_owned()];
        names.dedup();
        if self.first_guarded(&names)?.is_none() {
            return Ok(None);
        }
        self.sync(&names)?;
        self.first_guarded(&names)
    }

    fn first_guarded(&self, names: &[PathBuf]) -> Result<Option<Target>> {
        Ok(names.iter().find_map(|name| self.engine.locate(name).transpose()).transpose()?)
    }

    /// Returns the reason if the write is refused. `present` is the file's text now.
    pub fn judge_write(
        &self,
        target: &Target,
        present: &str,
        effect: &Effect,
        writer: &Writer,
    ) -> Result<Option<String>> {
        if let Some(cause) = effect.limit_passed(target, present) {
            return self.refuse_unjudged(target, &cause, writer);
        }
        let after = match (effect, target.format) {
            (Effect::Command(_) | Effect::PastLimit, _) | (_, Format::Mnemopi) => return Ok(None),
            (Effect::Becomes(text), _) => text.clone(),
            (Effect::Adds(text), _) => {
                let known: HashSet<Key> = line_keys(present).collect();
                let new: Vec<&str> = text.lines().filter(|line| !known.contains(&key(line))).collect();
                Some(format!("{present}\n\n{}\n", new.join("\n")))
            }
        };
        let file = self.engine.lock(target)?.file_record()?;
        let (mut held, origins) =
            self.rule_on(target, &file, present, after.as_deref().map(str::as_bytes), writer)?;
        held.retain(Ruling::is_held);
        require_judged(&held)?;
        if held.is_empty() { Ok(None) } else { self.refuse(target, held, origins, writer).map(Some) }
    }

    /// It raises no item, because no approval would make such a file one that can be checked.
    pub fn refuse_unjudged(&self, target: &Target, cause: &str, writer: &Writer) -> Result<Option<String>> {
        if self.engine.mode_for(&target.path)? == Mode::Observe {
            return Ok(None);
        }
        self.engine.journal.note(
            Some(&target.path),
            Action::Blocked,
            writer,
            &format!("refused a write: {cause}"),
        )?;
        Ok(Some(format!(
            "ctxwarden refused this write to {}: {cause}. Make a smaller change.",
            inert::path(&target.path)
        )))
    }

    pub(super) fn rule_on(
        &self,
        target: &Target,
        file: &FileRecord,
        present: &str,
        content: Option<&[u8]>,
        writer: &Writer,
    ) -> Result<(Vec<Ruling>, Vec<Origin>)> {
        let (engine, store) = (&self.engine, store::for_format(target.format));
        let form = |content: &[u8]| store.compared_form(&target.name, content);
        let before = match present {
            "" => decoded(&engine.journal.content(target.baseline(file))?).into_bytes(),
            _ => form(present.as_bytes()).unwrap_or_default(),
        };
        let after = form(content.unwrap_or_default());
        if after.as_ref().is_ok_and(|after| *after == before) && file.current == target.baseline(file) {
            return Ok(Default::default());
        }
        let change = Change::between(&before, after.as_ref().unwrap_or(&before));
        let units =
            after.as_ref().map_or_else(|error| vec![Unit::unreadable(error)], |_| store.units(&change));
        let write = Write { content, file: Some(file), ..Write::new(store, target, &change, units) };
        let attribution = Attribution { writer: writer.clone(), ..Attribution::default() };
        let case = engine.evidence().case(&write, Trigger::Proposed, attribution)?;
        Ok((policy::decide(&case).rulings, case.origins))
    }

    fn refuse(
        &self,
        target: &Target,
        mut held: Vec<Ruling>,
        origins: Vec<Origin>,
        writer: &Writer,
    ) -> Result<String> {
        let mut seen = HashSet::new();
        let reasons = held.iter().flat_map(|ruling| &ruling.findings).map(|finding| finding.reason.clone());
        let reasons: Vec<String> =
            reasons.filter(|reason| seen.insert(reason.clone())).take(MAX_REASONS).collect();
        held.truncate(MAX_ITEMS);
        let note = "refused a write, so the file is unchanged";
        let advice = "The write was refused. After an approval, the agent can make it again.";
        Ok(format!(
            "ctxwarden refused this write to {}. {} Do not try again in other words or by other means. \
             Tell the user, who can decide with `ctxwarden show {}`.",
            inert::path(&target.path),
            inert::line(&reasons.join(" ")),
            self.stop(target, held, origins, writer, note, advice)?
        ))
    }

    /// Lets the change that follows be traced to its session. `call` names the tool call.
    pub fn announce(
        &self,
        target: &Target,
        present: &str,
        effect: &Effect,
        writer: &Writer,
        call: Key,
    ) -> Result<()> {
        let (result, words) = match effect {
            Effect::PastLimit => return Ok(()),
            _ if effect.is_past_limit(present) => return Ok(()),
            Effect::Becomes(text) => {
                let text = text.as_deref().unwrap_or_default().as_bytes();
                let change = Change::between(present.as_bytes(), text);
                let form = store::for_format(target.format).compared_form(&target.name, text);
                (form.ok().map(|form| key(&decoded(&form))), words_of(&change.after.join(change.added())))
            }
            Effect::Adds(text) | Effect::Command(text) => (None, words_of(text)),
        };
        // Even hashed, the words of a `.env` would give its short secrets away.
        let words = if secrets::is_dotenv(&target.name) { HashSet::new() } else { words };
        let is_command = matches!(effect, Effect::Command(_));
        let announcement = Announcement { writer: writer.clone(), is_command, result, words };
        Ok(self.engine.journal.announce(&target.path, call, &announcement)?)
    }

    /// Journals what the call wrote, and ends its claim on the file.
    pub fn after_write(&self, path: &Path, call: Key) -> Result<()> {
        let Some(target) = self.before_write(path)? else { return Ok(()) };
        Ok(self.engine.journal.withdraw_announcement(&target.path, call)?)
    }
}
