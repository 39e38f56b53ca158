//! What a call to a file or shell tool does. The agents' inputs have much the same shape, so one reader serves them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::call::{list, text};
use super::edits::{Edit, FileEdit, Replacement, Search};
use super::patch;

/// The words of a shell command that are tried as paths.
const MAX_WORDS: usize = 512;
const MAX_PATH_BYTES: usize = 1024;

/// Paths are as the agent gave them.
pub fn edits(tool: &str, input: &Value) -> Vec<FileEdit> {
    match tool.to_lowercase().as_str() {
        "bash" | "shell" | "run_shell_command" => command_edits(input),
        "delete" => paths(input).map(|path| FileEdit::new(path, Edit::Delete)).collect(),
        "write" | "edit" | "multiedit" | "write_file" | "replace" | "apply_patch" => file_edits(input),
        "ast_edit" => syntax_edits(input),
        "lsp" if input["action"] == "rename_file" => {
            match (text(input, &["file"]), text(input, &["new_name"])) {
                (Some(from), Some(to)) => FileEdit::new(from, Edit::Hunks(Vec::new())).moved(Some(to)),
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}

/// The words that could be paths, each once.
pub fn path_words(command: &str) -> BTreeSet<&str> {
    let words = command.split(|letter: char| letter.is_whitespace() || "'\"`;|&<>()=,\\".contains(letter));
    words.filter(|word| word.contains('.') && word.len() <= MAX_PATH_BYTES).take(MAX_WORDS).collect()
}

/// A tool ignores the fields that it does not know, so none of them may hide another.
fn strings<'a>(input: &'a Value, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    names.iter().filter_map(|name| text(input, &[name]))
}

fn paths(input: &Value) -> impl Iterator<Item = &str> {
    let named = strings(input, &["file_path", "path", "_path"]);
    named.chain(list(&input["paths"]).filter_map(Value::as_str)).collect::<BTreeSet<_>>().into_iter()
}

fn command_edits(input: &Value) -> Vec<FileEdit> {
    let command = text(input, &["command", "cmd"]).unwrap_or_default();
    // Codex carries out such a command itself, under either name.
    let is_patch = ["apply_patch", "applypatch"].iter().any(|name| command.contains(name));
    let folder = Path::new(text(input, &["workdir", "cwd", "dir_path"]).unwrap_or_default());
    let inner = folder.join(first_folder(command).unwrap_or_default());
    if is_patch && command.contains("*** Begin Patch") {
        let moved = |edit: FileEdit| FileEdit {
            path: inner.join(&edit.path),
            source: edit.source.map(|path| inner.join(path)),
            ..edit
        };
        return patch::parse(command).into_iter().map(moved).collect();
    }
    let named = |word: &str| match word.replacen("$HOME", "~", 1).replacen("${HOME}", "~", 1) {
        word if word.starts_with('~') || word.contains("://") => vec![word.into()],
        // The command may change its folder again.
        word => vec![folder.join(&word), inner.join(&word)],
    };
    let paths: BTreeSet<PathBuf> = path_words(command).into_iter().flat_map(named).collect();
    let shared = Arc::new(Edit::Command(command.to_owned()));
    paths.into_iter().map(|path| FileEdit::new(path, shared.clone())).collect()
}

/// The folder of a command that starts with `cd FOLDER &&`.
fn first_folder(command: &str) -> Option<String> {
    let words = shlex::split(command.split_once("&&")?.0)?;
    <[String; 2]>::try_from(words).ok().filter(|[program, _]| program == "cd").map(|[_, folder]| folder)
}

fn file_edits(input: &Value) -> Vec<FileEdit> {
    let patches = strings(input, &["command", "input", "_input", "patch"]).chain(input.as_str());
    let mut edits: Vec<FileEdit> = patches.flat_map(patch::parse).collect();
    for (edit, moved_to) in list(&input["edits"]).filter_map(patch::entry) {
        let edit = Arc::new(edit);
        edits
            .extend(strings(input, &["path", "_path"]).flat_map(|path| at_path(path, &edit).moved(moved_to)));
    }
    let contents = ["content", "contents"].into_iter().filter_map(|name| input[name].as_str());
    let mut changes: Vec<Edit> = contents.map(|content| Edit::Whole(content.to_owned())).collect();
    let steps: Vec<Replacement> = list(&input["edits"]).chain([input]).filter_map(replacement).collect();
    changes.extend((!steps.is_empty()).then_some(Edit::Replace(steps)));
    if changes.is_empty() && edits.is_empty() {
        changes.push(Edit::Adds(patch::unmarked(all_text(input).lines())));
    }
    for edit in changes.into_iter().map(Arc::new) {
        edits.extend(paths(input).map(|path| at_path(path, &edit)));
    }
    edits
}

fn at_path(path: &str, edit: &Arc<Edit>) -> FileEdit {
    match &**edit {
        // omp puts the text in the place of a merge conflict that it has shown, whichever file that is in.
        Edit::Whole(_) if path.contains("conflict://") => {
            FileEdit::new(path, edit.clone()).sought(Search::ForConflict)
        }
        Edit::Whole(_) => FileEdit::new(path, edit.clone()),
        Edit::Replace(steps) if steps[0].old.is_empty() => FileEdit::new(path, edit.clone()),
        _ => FileEdit::new(path, edit.clone()).sought(Search::ByEnding),
    }
}

fn replacement(step: &Value) -> Option<Replacement> {
    Some(Replacement {
        old: step["old_string"].as_str()?.to_owned(),
        new: step["new_string"].as_str()?.to_owned(),
        is_everywhere: step["replace_all"] == true
            || step["allow_multiple"] == true
            || step["expected_replacements"].as_u64() > Some(1),
    })
}

/// Only a syntax tree shows where a pattern matches, so these are judged by the text that they bring.
fn syntax_edits(input: &Value) -> Vec<FileEdit> {
    let brought: Vec<&str> = list(&input["ops"]).filter_map(|step| step["out"].as_str()).collect();
    let edit = Arc::new(Edit::Adds(brought.join("\n")));
    paths(input).map(|path| FileEdit::new(path, edit.clone())).collect()
}

/// Every string in a tool's input that is not a path, for an input of a shape that we do not know.
fn all_text(value: &Value) -> String {
    let parts: Vec<String> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(all_text).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !name.contains("path"))
            .map(|(_, value)| all_text(value))
            .collect(),
        _ => Vec::new(),
    };
    parts.join("\n")
}
