//! Judges only what an agent lists of a skill, so that its body can wait until the agent uses it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Gatekeeper;
use crate::catalog::{Format, SKILL_FILE};
use crate::disk::{self, links};
use crate::model::{Version, Writer, version_of};
use crate::settings::front_matter;
use crate::store::Target;
use crate::text::Text;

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
    let mut folders = path.iter().rev().skip(1).take_while(|name| !name.as_encoded_bytes().starts_with(b"."));
    let is_command = |name: &std::ffi::OsStr| name == "commands";
    let is_other_kind = path
        .iter()
        .any(|name| ["agents", "rules", "output-styles", "memory"].iter().any(|kind| name == *kind));
    is_skill(path) || (folders.any(is_command) && !is_other_kind)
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
        let target = self.engine.locate(&real)?.filter(|target| target.format == Format::Text);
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
        if runs_shell || is_always_loaded {
            return Ok(false);
        }
        // This takes no lock, or it would wait for the daemon to judge each body.
        let file =
            self.engine.journal.file(&skill.target.path)?.unwrap_or_else(|| skill.target.blank_record());
        let head = crate::text::decoded(text.bytes_before(listed));
        let (rulings, _) =
            self.rule_on(&skill.target, &file, "", Some(head.as_bytes()), &Writer::default())?;
        Ok(!rulings.iter().any(|ruling| ruling.is_held() || ruling.due))
    }
}
