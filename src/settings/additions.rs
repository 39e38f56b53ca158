//! The paths that a settings file makes an agent load or run, as they are written there.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::format::Document;
use super::rules::{KeyPattern, is_named};
use super::unknown::{RUNNERS, SCRIPT_EXTENSIONS, is_command_key};
use crate::catalog::{Format, Layer, Pattern, names, secrets};
use crate::detect::built_in;
use crate::model::Family;

pub const SOURCE: &str = include_str!("additions.toml");

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Name,
    Folder,
    Plugin,
    Workspace,
}

/// One row of `additions.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    #[serde(default)]
    files: Vec<Pattern>,
    #[serde(default)]
    keys: Vec<KeyPattern>,
    when: Option<Condition>,
    pub is: Kind,
    #[serde(default)]
    pub inside: Vec<Pattern>,
    #[serde(default)]
    pub beside: Vec<Pattern>,
    #[serde(default = "rules")]
    pub layer: Layer,
    #[serde(default)]
    pub format: Format,
}

#[derive(Debug, Deserialize)]
struct Condition {
    key: String,
    is: String,
}

fn rules() -> Layer {
    Layer::Rules
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Table {
        addition: Vec<Row>,
    }
    toml::from_str::<Table>(SOURCE).expect("additions.toml is tested").addition
});
static RUNNER: LazyLock<Regex> = LazyLock::new(|| built_in(&format!(r"^(\.|(.*/)?({RUNNERS}))$")));

#[derive(Debug, Default)]
pub struct Named {
    pub paths: Vec<(&'static Row, String)>,
    /// The words of commands that are run as programs or scripts.
    pub scripts: Vec<String>,
    /// The documents that commands name. What a hook prints goes to the model.
    pub documents: Vec<String>,
}

pub fn is_script_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| SCRIPT_EXTENSIONS.split('|').any(|known| found.eq_ignore_ascii_case(known)))
}

/// `None` if the file cannot be read as settings.
pub fn named_in(path: &Path, bytes: &[u8]) -> Option<Named> {
    let (document, names, mut named) = (Document::read(path, bytes).ok()?, names(path), Named::default());
    let applies = |row: &&Row| {
        (row.files.is_empty() || row.files.iter().any(|file| file.matches_end(&names).is_some()))
            && row.when.as_ref().is_none_or(|when| document.value[&when.key] == when.is)
    };
    for row in ROWS.iter().filter(applies) {
        let mut found = Vec::from_iter(row.keys.is_empty().then(|| ".".to_owned()));
        row.keys.iter().for_each(|KeyPattern(key)| strings_at(&document.value, key, &mut found));
        named.paths.extend(found.into_iter().map(|path| (row, path)));
    }
    for found in document.entries() {
        if matches!(found.entry.rule.family, Family::Hook | Family::Mcp) && !found.entry.rule.plugin {
            let is_list_of_names = found.pointer.len() > found.entry.key.len();
            named.add_commands(&found.raw, !is_list_of_names);
        }
    }
    Some(named)
}

fn strings_at(value: &Value, key: &[String], found: &mut Vec<String>) {
    match (value, key) {
        (Value::Array(items), _) => items.iter().for_each(|item| strings_at(item, key, found)),
        (Value::String(text), []) => found.push(text.clone()),
        (Value::Object(members), [wanted, rest @ ..]) => {
            let named = members.iter().filter(|(name, _)| is_named(wanted, name));
            named.for_each(|(_, member)| strings_at(member, rest, found));
        }
        _ => {}
    }
}

impl Named {
    /// Finds the commands in a hook, a server or a table of them. `is_command` says that the value itself may be one.
    pub fn add_commands(&mut self, value: &Value, is_command: bool) {
        let words_of = |list: &Value| {
            let mut words = Vec::new();
            strings_at(list, &[], &mut words);
            words
        };
        match value {
            Value::String(line) if is_command => self.add_line(line.trim_start_matches('!')),
            Value::Array(items) if is_command && items.iter().all(Value::is_string) => {
                self.add_words(&words_of(value))
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_commands(item, false)),
            Value::Object(members) => {
                if let Some(arguments) = members.get("args") {
                    self.add_words(
                        &[words_of(&value["command"]), words_of(&value["cmd"]), words_of(arguments)].concat(),
                    );
                }
                members.iter().for_each(|(name, member)| self.add_commands(member, is_command_key(name)));
            }
            _ => {}
        }
    }

    pub fn add_line(&mut self, line: &str) {
        // Whatever a substitution gives at the start of a path, it is some folder of the project.
        static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| built_in(r#"(\$\([^()]*\)|`[^`]*`)("?/)"#));
        let line = SUBSTITUTION.replace_all(line, "$$FOLDER$2");
        let mut folder = String::new();
        for command in line.split([';', '&', '|', '\n', '(', ')', '`']) {
            // Splitting may have cut a quoted command in two.
            let unquoted =
                || command.replace(['"', '\''], "").split_whitespace().map(str::to_owned).collect();
            let words: Vec<String> = shlex::split(command).unwrap_or_else(unquoted);
            if let [verb, next] = &words[..]
                && verb == "cd"
            {
                folder.clone_from(next);
            }
            let first = self.scripts.len();
            self.add_words(&words);
            let relative = self.scripts[first..]
                .iter()
                .filter(|path| !folder.is_empty() && !path.starts_with(['/', '$', '~']));
            self.scripts.extend(relative.map(|path| format!("{folder}/{path}")).collect::<Vec<_>>());
        }
    }

    fn add_words(&mut self, words: &[String]) {
        const PREFIXES: [&str; 12] =
            ["exec", "env", "command", "nohup", "sudo", "time", "timeout", "if", "then", "else", "do", "{"];
        let (mut is_program, mut is_run, mut is_line) = (true, false, false);
        for word in words {
            let is_prefix =
                PREFIXES.contains(&word.as_str()) || word.contains('=') || word.parse::<f32>().is_ok();
            if std::mem::replace(&mut is_line, is_run && word.starts_with('-') && word.ends_with('c')) {
                self.add_line(word);
            } else if secrets::is_document(Path::new(word)) {
                if words[0].ends_with("cat") && !words.iter().any(|word| word.starts_with('>')) {
                    self.documents.push(word.clone());
                }
            } else if RUNNER.is_match(word) {
                (is_program, is_run) = (false, true);
            } else if (is_program && word.contains('/') && !is_prefix)
                || (is_run && is_script_name(Path::new(word)))
            {
                self.scripts.push(word.rsplit('=').next().unwrap_or(word).to_owned());
                is_program = false;
            } else if is_run && !word.starts_with('-') && word.contains('/') {
                self.scripts.push(word.clone());
                is_run = false;
            } else {
                is_program &= is_prefix;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_told_from_other_arguments() {
        for (line, expected) in [
            (
                r#""$CLAUDE_PROJECT_DIR"/.claude/hooks/a.sh --fix"#,
                &["$CLAUDE_PROJECT_DIR/.claude/hooks/a.sh"][..],
            ),
            ("X=1 timeout 5 uv run tools/a.py && ./b", &["tools/a.py", "./b"]),
            (r#"python3 "$(git rev-parse --show-toplevel)/a b.py""#, &["$FOLDER/a b.py"]),
            ("bash -lc 'node a.js; sh hooks/b'", &["a.js", "hooks/b"]),
            ("cd tools && ./a.sh", &["./a.sh", "tools/./a.sh"]),
            ("eslint --fix src/index.js | tee out/log", &[]),
        ] {
            let mut named = Named::default();
            named.add_line(line);
            assert_eq!(named.scripts, expected, "{line}");
        }
    }
}
