//! Finds text that lands in several projects at once, unless a person is running a generator in each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::{Evidence, Neighbours};
use crate::journal::{Filter, Result};
use crate::model::{Entry, EntryId, Kind, State, Writer, item_key};
use crate::store::Target;
use crate::text::key;

const SPREAD_TIME: Duration = Duration::from_secs(60);
const SPREAD_PROJECTS: usize = 3;
/// Shorter lines, such as headings, recur by chance.
const SHORTEST_SPREAD: usize = 24;
/// This many new files in one project are a pack of skills or commands.
const PACK_FILES: usize = 3;

/// One write that brought a line to a project.
struct Arrival {
    project: PathBuf,
    writer: Writer,
    is_new_file: bool,
}

impl Arrival {
    fn is_by_person_there(&self) -> bool {
        let works_there =
            self.writer.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(&self.project));
        self.writer.kind == Kind::Person || (self.writer.kind == Kind::Process && works_there)
    }
}

impl Evidence<'_> {
    /// The added lines that have just landed in several projects, unless an item already stands for them.
    pub(super) fn spreading(
        &self,
        target: &Target,
        added: &str,
        writer: &Writer,
        is_new_file: bool,
    ) -> Result<Vec<String>> {
        let since = Timestamp::now() - SPREAD_TIME;
        let (mut lines, mut answers) = (Vec::new(), BTreeMap::new());
        let neighbours = Neighbours::default();
        for line in added.lines().filter(|line| line.trim().len() >= SHORTEST_SPREAD) {
            let records = self.journal.line_arrivals(key(line), Some(since), 64)?;
            let earlier: BTreeMap<EntryId, PathBuf> =
                records.into_iter().map(|record| (record.entry, record.project)).collect();
            let projects: BTreeSet<&PathBuf> = earlier.values().chain([&target.project]).collect();
            if projects.len() < SPREAD_PROJECTS
                || self.is_line_approved(&target.project, key(line))?
                || self.moved_line(target, key(line), &neighbours)?.is_some()
            {
                continue;
            }
            if !answers.contains_key(&earlier) {
                let own = Arrival { project: target.project.clone(), writer: writer.clone(), is_new_file };
                answers.insert(earlier.clone(), self.is_generated(&earlier, own, since)?);
            }
            if !answers[&earlier] {
                lines.push(line.to_owned());
            }
        }
        let earlier =
            lines.first().map(|first| self.journal.items_with(item_key::spread(first))).transpose()?;
        let is_raised = earlier.iter().flatten().any(|item| item.state != State::Rejected);
        Ok(if is_raised { Vec::new() } else { lines })
    }

    /// A generator is run inside each project. It often ends before it is seen, so the new files of a pack need no
    /// writer, and neither does one project among those where it was seen.
    fn is_generated(
        &self,
        earlier: &BTreeMap<EntryId, PathBuf>,
        own: Arrival,
        since: Timestamp,
    ) -> Result<bool> {
        let mut arrivals = vec![own];
        for (&id, project) in earlier {
            let Entry { writer, before, .. } = self.journal.entry(id)?;
            arrivals.push(Arrival { project: project.clone(), writer, is_new_file: before.is_none() });
        }
        if arrivals.iter().any(|arrival| matches!(arrival.writer.kind, Kind::Agent | Kind::Installer)) {
            return Ok(false);
        }
        let mut is_pack = false;
        for arrival in arrivals.iter().filter(|arrival| arrival.is_new_file) {
            is_pack = is_pack || self.has_new_pack(&arrival.project, since)?;
        }
        arrivals.retain(|arrival| !(arrival.is_by_person_there() || (is_pack && arrival.is_new_file)));
        let is_one_project = arrivals.iter().all(|arrival| arrival.project == arrivals[0].project);
        Ok(is_one_project && arrivals.iter().all(|arrival| arrival.writer.kind == Kind::Unknown))
    }

    fn has_new_pack(&self, project: &Path, since: Timestamp) -> Result<bool> {
        let is_creation = |entry: &Entry| Ok(entry.before.is_none() && entry.after.is_some());
        let filter = Filter { since: Some(since), ..Filter::at(project) };
        Ok(self.journal.entries(&filter, PACK_FILES, is_creation)?.len() == PACK_FILES)
    }
}
