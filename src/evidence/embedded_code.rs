//! Finds what a skill, command or subagent runs by itself: hooks and servers in its front matter, and inline shell.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::wording::{new_runs, whole_lines};
use crate::detect::{Severity, built_in};
use crate::model::{Family, Finding};
use crate::policy::{Unit, UnitFacts, Wording};
use crate::settings::front_matter::{self, Field};
use crate::text::{Change, Novelty, Text};

/// Claude Code's and OpenCode's form, and Gemini's.
static INLINE: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?:^|[\s>])!`([^`]+)`|!\{([^}]*)\}"));
/// Commands commonly start by showing the model the state of the project.
static ONLY_LOOKS: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"^\s*(git (status|diff|log|show|branch --show-current|rev-parse|rev-list|ls-files|describe|remote -v|worktree list|stash list",
        r"|merge-base|shortlog|blame|(branch|tag|remote)( -(a|r|v|vv|l|-list|-sort=\S+))*\s*$)",
        r"|gh (pr|issue|run|repo) (view|list|diff|status|checks)|test|basename|cut|tr|ls|pwd|date|whoami|uname|which|echo|true|head|tail|wc|sort|grep)(\s|$)",
    ))
});

fn only_looks(command: &str) -> bool {
    let command = command.replace("2>/dev/null", "").replace("2>&1", "");
    !["$(", "<", ">", "--output", "~", ".env"].iter().any(|mark| command.contains(mark))
        && command.split([';', '|', '&']).all(|part| part.trim().is_empty() || ONLY_LOOKS.is_match(part))
}

/// The value of each key of the front matter that starts programs.
fn programs_in(value: &Value) -> impl Iterator<Item = (Family, &Value)> {
    let keys = [("hooks", Family::Hook), ("mcpServers", Family::Mcp), ("mcp_servers", Family::Mcp)];
    keys.into_iter().filter_map(|(key, family)| {
        // A list of names only picks among the servers that settings define.
        let defines = |value: &&Value| value.to_string().contains("\":");
        Some((family, value.get(key).filter(defines)?))
    })
}

fn inline_commands(line: &str) -> impl Iterator<Item = &str> {
    let found = (line.contains("!`") || line.contains("!{")).then(|| INLINE.captures_iter(line));
    found.into_iter().flatten().filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

/// The hooks, servers and shell lines of a text, as JSON values.
pub fn commands(text: &Text<'_>) -> Vec<Value> {
    let fields = text.lines().any(|line| line.contains("command")).then(|| front_matter::fields(text));
    let programs =
        fields.iter().flatten().flat_map(|field| programs_in(&field.value)).map(|(_, value)| value.clone());
    programs.chain(text.lines().flat_map(inline_commands).map(Value::from)).collect()
}

/// Flags the passages that add or change any.
pub fn examine(change: &Change<'_>, passages: &[Range<usize>], examined: &mut Vec<(Unit, UnitFacts)>) {
    let (text, mut found) = (&change.after, Vec::new());
    for Field { lines, value } in front_matter::fields(text) {
        let mut families: Vec<_> = programs_in(&value).map(|(family, _)| family).collect();
        families.extend((value["permissionMode"] == "bypassPermissions").then_some(Family::Permission));
        let reason = |family| match family {
            Family::Hook => "Its front matter has a hook, which runs without asking.",
            Family::Mcp => "Its front matter has an MCP server.",
            _ => "Its front matter lets the agent act without asking.",
        };
        found.extend(families.into_iter().map(|family| (lines.clone(), family, reason(family))));
    }
    for line in passages.iter().flat_map(Range::clone) {
        let is_in_shell_fence = change.outline.fence(line).is_some_and(|fence| {
            let opens = text.line(fence.start).trim().trim_start_matches('`').starts_with('!');
            opens && fence.start < line && line + 1 < fence.end
        });
        let mut commands = inline_commands(text.line(line)).chain(is_in_shell_fence.then(|| text.line(line)));
        if !commands.all(only_looks) {
            found.push((
                line..line + 1,
                Family::Hook,
                "It has a shell command that an agent runs as it loads the text.",
            ));
        }
    }
    for (lines, family, reason) in found {
        for lines in new_runs(change, passages, &lines) {
            let finding = Finding { span: Some(whole_lines(text, &lines)), ..Finding::new(family, reason) };
            flag(change, lines, finding, examined);
        }
    }
}

/// The lines become one unit, unless some of them are already part of one.
fn flag(change: &Change<'_>, lines: Range<usize>, finding: Finding, examined: &mut Vec<(Unit, UnitFacts)>) {
    let wording = Wording { severity: Severity::Flag, is_from_models: false, finding };
    let at = examined.partition_point(|(unit, _)| unit.lines.end <= lines.start);
    match examined.get_mut(at).filter(|(unit, _)| unit.lines.start < lines.end) {
        Some((_, facts))
            if facts.wording.iter().any(|known| known.finding.reason == wording.finding.reason) => {}
        Some((_, facts)) => facts.wording.push(wording),
        None => {
            let is_relocated = change.novelty[lines.start] == Novelty::Relocated;
            let unit = Unit::passage(lines.clone(), change.after.join(lines), is_relocated);
            examined.insert(at, (unit, UnitFacts { wording: vec![wording], ..UnitFacts::default() }));
        }
    }
}
