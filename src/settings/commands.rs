//! Finds the files that the commands of hooks and servers run.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::unknown::{RUNNERS, SCRIPT_EXTENSIONS, is_command_key};
use crate::catalog::secrets;
use crate::detect::built_in;

/// A longer name is not joined to each word that follows it.
const MAX_FOLDER_BYTES: usize = 256;
/// Words that come before the program in a command.
const PREFIXES: [&str; 13] =
    ["exec", "env", "command", "nohup", "sudo", "time", "timeout", "xargs", "if", "then", "else", "do", "{"];

static RUNNER: LazyLock<Regex> = LazyLock::new(|| built_in(&format!(r"^(\.|run|(.*/)?({RUNNERS}))$")));

/// Paths as the commands spell them.
#[derive(Debug, Default)]
pub struct Commands {
    /// The words that are run as programs or scripts.
    pub scripts: Vec<String>,
    /// Other words, which count if they name a program.
    pub arguments: Vec<String>,
    /// The documents that are printed. What a hook prints goes to the model.
    pub documents: Vec<String>,
}

pub fn is_script_name(path: &Path) -> bool {
    let is_known =
        |found: &std::ffi::OsStr| SCRIPT_EXTENSIONS.split('|').any(|known| found.eq_ignore_ascii_case(known));
    path.extension().is_some_and(is_known)
}

fn words_in(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Commands {
    /// Finds the commands in a hook, a server or a table of them. `is_command` says that the value itself may be one.
    pub fn add(&mut self, value: &Value, is_command: bool) {
        match value {
            Value::String(line) if is_command => self.add_line(line.trim_start_matches('!')),
            Value::Array(items) if is_command && items.iter().all(Value::is_string) => {
                self.add_words(&words_in(value), "")
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item, false)),
            Value::Object(members) => {
                if members.contains_key("args") {
                    self.add_words(
                        &["command", "cmd", "args"].map(|field| words_in(&value[field])).concat(),
                        "",
                    );
                }
                members.iter().for_each(|(name, member)| self.add(member, is_command_key(name)));
            }
            _ => {}
        }
    }

    fn add_line(&mut self, line: &str) {
        // Whatever a substitution gives at the start of a path, it is some folder of the project.
        static SUBSTITUTION: LazyLock<Regex> =
            LazyLock::new(|| built_in(r#"(\$\{\w+:[^}]*\}|\$\([^()]*\)|`[^`]*`)("?/)"#));
        let line = SUBSTITUTION.replace_all(line, "$$FOLDER$2");
        let mut folder = String::new();
        for command in line.split([';', '&', '|', '\n', '(', ')', '`']) {
            // Splitting may have cut a quoted command in two.
            let unquoted =
                || command.replace(['"', '\''], "").split_whitespace().map(str::to_owned).collect();
            match &shlex::split(command).unwrap_or_else(unquoted)[..] {
                [verb, next] if verb == "cd" => folder.clone_from(next),
                words => self.add_words(words, &folder),
            }
        }
    }

    /// `folder` is where an earlier `cd` has led, if there was one.
    fn add_words<'a>(&mut self, words: &'a [String], mut folder: &'a str) {
        let prints = words.first().is_some_and(|first| first.ends_with("cat"))
            && !words.iter().any(|word| word.starts_with('>'));
        let (mut is_program, mut is_run, mut previous) = (true, false, "");
        for word in words {
            let is_prefix =
                PREFIXES.contains(&word.as_str()) || word.contains('=') || word.starts_with(char::is_numeric);
            let mut script = None;
            match std::mem::replace(&mut previous, word) {
                "--directory" | "--cwd" | "-C" => folder = word,
                "-m" if is_run => script = Some(format!("{}.py", word.replace('.', "/"))),
                option if is_run && option.starts_with('-') && option.ends_with('c') => self.add_line(word),
                _ if secrets::is_document(Path::new(word)) => {
                    self.documents.extend(prints.then(|| word.clone()))
                }
                _ if RUNNER.is_match(word) => (is_program, is_run) = (false, true),
                _ if (is_program && word.contains('/') && !is_prefix)
                    || (is_run && is_script_name(Path::new(word))) =>
                {
                    (script, is_program) = (word.rsplit('=').next().map(str::to_owned), false);
                }
                _ if word.starts_with('-') => {}
                above if is_run && (word.contains('/') || above.ends_with("sh")) => {
                    (script, is_run) = (Some(word.clone()), false)
                }
                _ => {
                    self.arguments.extend(word.contains('/').then(|| word.clone()));
                    is_program &= is_prefix;
                }
            }
            let is_moved = |path: &&String| {
                (1..=MAX_FOLDER_BYTES).contains(&folder.len()) && !path.starts_with(['/', '$', '~'])
            };
            let moved = script.iter().find(is_moved).map(|path| format!("{folder}/{path}"));
            self.scripts.extend(script.into_iter().chain(moved));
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
            ("X=1 timeout 5s poetry run tools/a.py && ./b", &["tools/a.py", "./b"]),
            (r#"python3 "$(git rev-parse --show-toplevel)/a b.py""#, &["$FOLDER/a b.py"]),
            ("${DIR:-$(pwd)}/a.sh | xargs ./b", &["$FOLDER/a.sh", "./b"]),
            ("bash -lc 'node a.js; sh hook'", &["a.js", "hook"]),
            ("cd tools && ./a.sh", &["./a.sh", "tools/./a.sh"]),
            ("uv run --directory tools python -m hooks.a", &["hooks/a.py", "tools/hooks/a.py"]),
            ("eslint --fix src/index.js | tee out/log", &[]),
        ] {
            let mut commands = Commands::default();
            commands.add_line(line);
            assert_eq!(commands.scripts, expected, "{line}");
        }
    }
}
