//! Finds where an agent got the text that it saves. `docs/origin.md` gives the method and its figures.

mod conversation;
mod cues;
mod search;
mod source;
mod steps;

use super::Evidence;
use crate::journal::Result;
use crate::model::{Kind, Layer, Origin, OriginKind, Writer};
use crate::policy::{Unit, UnitFacts, UnitKind};
use crate::store::Write;
use crate::text::{Change, decoded, key};
use crate::transcript::{self, Saving, Step, Unavailable};
pub use conversation::Conversation;

/// How many of the latest entries with an outside origin a copied memory is compared with.
const EARLIER_ENTRIES: usize = 200;

#[derive(Default)]
pub struct Traced {
    pub origins: Vec<Origin>,
    /// Why an agent's write had no transcript to be traced in.
    pub unavailable: Option<Unavailable>,
}

impl Evidence<'_> {
    /// Adds the origin of each unit of the write to `examined`.
    pub(super) fn trace(
        &self,
        write: &Write<'_>,
        writer: &Writer,
        examined: &mut Vec<(Unit, UnitFacts)>,
    ) -> Result<Traced> {
        let (target, change) = (write.target, write.change);
        let is_agent = writer.kind == Kind::Agent;
        let may_be_agent =
            target.layer == Layer::Memory && matches!(writer.kind, Kind::Unknown | Kind::Process);
        if !(is_agent || may_be_agent) || !write.units.iter().any(is_traced) {
            return Ok(Traced::default());
        }
        let (added, whole) = (change.after.join(change.added()), decoded(change.after.bytes()));
        let saving =
            Saving { writer, path: &target.path, project: &target.project, added: &added, whole: &whole };
        let steps = transcript::steps_before(&saving, &self.setup.dirs);
        let unavailable = steps.as_ref().err().copied().filter(|_| is_agent);
        let conversation =
            Conversation::new(self.earlier_outside_text()?, steps.unwrap_or_default(), &target.path, change);
        let origins = conversation.trace(&self.setup.detection, target.layer, change, &write.units, examined);
        Ok(Traced { unavailable: unavailable.filter(|_| origins.is_empty()), origins })
    }

    /// Memory reaches an agent through its prompt, which no transcript records, so the journal stands in.
    fn earlier_outside_text(&self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for entry in self.journal.entries_from_outside(EARLIER_ENTRIES)? {
            let items =
                entry.detail.items.iter().map(|&id| self.journal.item(id)).collect::<Result<Vec<_>>>()?;
            let items: Vec<_> =
                items.iter().filter(|item| item.state != crate::model::State::Approved).collect();
            for origin in entry.detail.origins.into_iter().filter(|origin| origin.kind == OriginKind::Outside)
            {
                let keys: std::collections::HashSet<_> = origin.lines.iter().collect();
                let lines =
                    items.iter().flat_map(|item| item.text.lines()).filter(|line| keys.contains(&key(line)));
                let text = lines.collect::<Vec<_>>().join("\n");
                let Origin { kind, source, time, session, .. } = origin;
                steps.push(Step { kind, source, file: None, may_be_pasted: false, time, session, text });
            }
        }
        Ok(steps)
    }
}

fn is_traced(unit: &Unit) -> bool {
    matches!(unit.kind, UnitKind::Passage { is_relocated: false } | UnitKind::Row)
}

/// The old lines that a unit edits. Their words were not taken from anywhere just now.
fn replaced_text(change: &Change<'_>, unit: &Unit) -> String {
    change.before.join(unit.lines.clone().filter_map(|line| change.edits.get(&line).copied()))
}
