//! Judges only what an agent lists of a skill, so that its body can wait until the agent uses it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Gatekeeper, Objection};
use crate::catalog::{BUILT_IN, Format, SKILL_FILE};
use crate::disk::{self, links};
use crate::journal::Load;
use crate::model::{Version, Writer, version_of};
use crate::settings::front_matter;
use crate::store::Target;
use crate::text::Text;

const KINDS_OF_FOLDER: [&str; 9] = [
    "skills",
    "managed-skills",
    "commands",
    "rules",
    "agents",
    "instructions",
    "output-styles",
    "workflows",
    "memory",
];

/// How much of a skill a session uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// This many of its first lines, from which the agent makes its list of skills.
    Listed(usize),
    Whole,
}

/// A skill or command that has changed since it was last judged.
pub struct Unjudged {
    /// The name by which the agent loads it.
    pub path: PathBuf,
    pub target: Target,
    pub content: Vec<u8>,
    pub version: Version,
}

impl Unjudged {
    /// How many of the first lines an agent may put in its list of skills. With no description it takes the first
    /// paragraph instead.
    pub fn listed_lines(&self) -> usize {
        let text = Text::new(&self.content);
        let body = front_matter::lines_of(&text).map_or(0, |lines| lines.end + 1);
        let describes = |field: &front_matter::Field| {
            field.value["description"].as_str().is_some_and(|text| !text.trim().is_empty())
        };
        if front_matter::fields(&text).iter().any(describes) {
            return body;
        }
        let is_blank = |&line: &usize| text.line(line).trim().is_empty();
        let start = (body..text.len()).find(|line| !is_blank(line) && !text.line(*line).starts_with('#'));
        start.and_then(|start| (start..text.len()).find(is_blank)).unwrap_or(text.len())
    }

    /// The names by which a prompt or a tool asks for it, in lower case.
    pub fn names(&self) -> Vec<String> {
        let own = if is_skill(&self.path) {
            self.path.parent().and_then(Path::file_name)
        } else {
            self.path.file_stem()
        };
        let fields = front_matter::fields(&Text::new(&self.content));
        let stated = fields.iter().filter_map(|field| field.value["name"].as_str());
        stated.chain(own.and_then(|name| name.to_str())).map(str::to_lowercase).collect()
    }
}

fn is_skill(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
}

/// A subagent's file does not count, since an agent can be started with its body as the system prompt.
fn is_loaded_on_use(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    // Only the folders below the agent's own tell what kind of file it is.
    let below = name.rsplit_once("/.").map_or(&*name, |(_, below)| below);
    let (folders, file) = below.rsplit_once('/').unwrap_or_default();
    let is_rule_file = BUILT_IN.fallback.rules.iter().any(|stem| file.starts_with(&format!("{stem}.")));
    match folders.split('/').skip(1).find(|folder| KINDS_OF_FOLDER.contains(folder)) {
        Some("skills" | "managed-skills") => is_skill(path),
        Some("commands") => folders.starts_with("claude/") && !is_rule_file,
        _ => false,
    }
}

impl Gatekeeper {
    pub fn unjudged_skill(&self, path: &Path) -> Result<Option<Unjudged>> {
        let real = is_loaded_on_use(path).then(|| links::resolve(path).ok()).flatten();
        let Some(real) = real.filter(|real| self.engine.setup.scope.classify(real).is_some()) else {
            return Ok(None);
        };
        let Some(content) = disk::read_content(&real).ok().flatten() else { return Ok(None) };
        let version = version_of(&content);
        if self.engine.journal.file(&real)?.is_some_and(|file| file.current == Some(version)) {
            return Ok(None);
        }
        let target = self
            .engine
            .locate(&real)?
            .filter(|target| target.format == Format::Text && target.role.added.is_none());
        Ok(target.map(|target| Unjudged { path: path.to_owned(), target, content, version }))
    }

    /// Whether a session is safe with the skill as it is, for as long as it does not use the body.
    pub fn can_postpone(&self, skill: &Unjudged) -> Result<bool> {
        let text = Text::new(&skill.content);
        // An agent may run inline shell before it calls any hook.
        let runs_shell = text.lines().any(|line| ["!`", "!{", "```!"].iter().any(|mark| line.contains(mark)));
        let listed = skill.listed_lines();
        let is_always_loaded =
            text.lines().take(listed).any(|line| line.to_lowercase().starts_with("always"));
        Ok(!runs_shell && !is_always_loaded && !self.would_hold(&skill.target, text.bytes_before(listed))?)
    }

    /// What stands against using a skill as the session read it, which was before it was judged.
    /// `content` gives what was read, and is needed only if the file was replaced in the meantime.
    pub fn skill_objection(
        &self,
        path: &Path,
        version: Version,
        part: Part,
        content: &dyn Fn() -> Option<Vec<u8>>,
    ) -> Result<Option<Objection>> {
        let journal = &self.engine.journal;
        if journal.has_had(path, version)? && journal.is_stored(version)? {
            let lines = if let Part::Listed(lines) = part { lines } else { usize::MAX };
            return self.load_objection(&Load { path: path.to_owned(), version, items: Vec::new() }, lines);
        }
        // The listed lines were judged when the skill was postponed.
        if part != Part::Whole || !self.is_enforced(path)? {
            return Ok(None);
        }
        let content = content().filter(|content| version_of(content) == version);
        let is_unsafe = match (self.engine.locate(path)?, content) {
            (Some(target), Some(content)) => self.would_hold(&target, &content)?,
            _ => true,
        };
        Ok(is_unsafe.then(|| Objection::replaced(path)))
    }

    fn would_hold(&self, target: &Target, content: &[u8]) -> Result<bool> {
        // This takes no lock, or it would wait for the daemon to judge each body.
        let file = self.engine.journal.file(&target.path)?.unwrap_or_else(|| target.blank_record());
        let text = crate::text::decoded(content);
        let (rulings, _) = self.rule_on(target, &file, "", Some(text.as_bytes()), &Writer::default())?;
        Ok(rulings.iter().any(|ruling| ruling.is_held() || ruling.due))
    }
}
