//! The hook command and the extension that we install in agents, and how to recognise them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::catalog;

const EXTENSION: &str = include_str!("../packaging/omp/ctxwarden.js");
const BINARY_LINE: &str = "const BINARY = ";

/// Runs only if the binary cannot. On the shell's own "not found" status Gemini would block every call
/// and the other agents none, so this exits with 1, which warns in all of them, or 2, which refuses.
fn fallback() -> String {
    let catalog::Fallback { rules, memory, variants, extension } = &catalog::BUILT_IN.fallback;
    let (stems, variants) = ([&rules[..], memory].concat().join("|"), variants.join("|"));
    let names = format!(r#"({stems})([.]({variants}))?[.]md|[^"\]*[.]{extension}"#);
    let warn = "echo 'ctxwarden cannot run: reinstall it, or delete its hooks from these settings' >&2";
    let search = format!(r#"grep -Eiq '("file_path": ?"|[*] [a-z]+ File: )([^"\]*/)?({names})["\]'"#);
    format!("|| {{ {warn}; {search} && exit 2; exit 1; }}")
}

/// This program, by a name on `PATH` if it has one: that outlasts an upgrade which moves the file.
pub fn own_binary() -> Result<PathBuf> {
    let running = running_binary().context("cannot find the ctxwarden binary")?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut names = std::env::split_paths(&folders).map(|folder| folder.join("ctxwarden"));
    Ok(names.find(|name| is_own_binary(name)).unwrap_or(running))
}

fn running_binary() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    // Linux marks the path of a daemon whose file was replaced by an upgrade.
    Some(real(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(&path, Path::new)))
}

/// The binary may be missing in the middle of an upgrade.
fn real(path: &Path) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn is_own_binary(path: &Path) -> bool {
    path.is_absolute() && Some(real(path)) == running_binary()
}

pub fn hook_command(binary: &Path, agent: &str) -> Result<String> {
    let quoted = binary.to_str().and_then(|path| shlex::try_quote(path).ok());
    let quoted = quoted.context("the path of the ctxwarden binary is not UTF-8; move it to one that is")?;
    Ok(format!("{quoted} hook {agent} {}", fallback()))
}

/// The binary and the agent in a command that some release of ctxwarden may have installed.
pub fn parse_hook(command: &str) -> Option<(PathBuf, String)> {
    let mut words = shlex::Shlex::new(command);
    let (binary, verb, agent) = (PathBuf::from(words.next()?), words.next()?, words.next()?);
    let is_named = binary.ends_with("ctxwarden") || command.ends_with(&fallback());
    (is_named && verb == "hook").then_some((binary, agent))
}

/// Whether a hook command is exactly what this very program installs.
pub fn is_our_hook(command: &str) -> bool {
    parse_hook(command).is_some_and(|(binary, agent)| {
        agent.chars().all(|letter| letter.is_ascii_lowercase())
            && hook_command(&binary, &agent).is_ok_and(|ours| ours == command)
            && is_own_binary(&binary)
    })
}

pub fn extension_source(binary: &Path) -> String {
    let path = serde_json::Value::from(binary.to_string_lossy());
    EXTENSION.replacen(&format!("{BINARY_LINE}\"ctxwarden\";"), &format!("{BINARY_LINE}{path};"), 1)
}

/// The binary that an extension calls, if some release of ctxwarden may have installed it.
pub fn parse_extension(source: &[u8]) -> Option<PathBuf> {
    let source = str::from_utf8(source).ok().filter(|source| source.starts_with("// ctxwarden"))?;
    let path = source.lines().find_map(|line| line.strip_prefix(BINARY_LINE)?.strip_suffix(';'))?;
    serde_json::from_str(path).ok()
}

/// Whether an extension is exactly what this very program installs.
pub fn is_our_extension(source: &[u8]) -> bool {
    parse_extension(source)
        .is_some_and(|binary| is_own_binary(&binary) && extension_source(&binary).as_bytes() == source)
}
