//! The hook command and the extension that we install in agents, and how to recognise them.

mod link;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::catalog;

pub use link::{gate_link, is_runnable, remove_gate_link, set_gate_link};

pub const EXTENSION: &str = include_str!("../../packaging/omp/ctxwarden.js");
const BINARY_LINE: &str = "const BINARY = ";
/// The extension of version 0.1.0, before the binary's path was written into it.
const FIRST_EXTENSION_SHA256: &str = "82e0eaee097f5d9fb801e1e3a01df8c3eb982d69f07caae5e96cd76faef096df";

/// How an installed gate finds the binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    Link,
    /// Version 0.1.0 wrote the path into the agent's settings.
    Path(PathBuf),
}

impl Callee {
    fn is_this_program(&self) -> bool {
        match self {
            Self::Link => true,
            Self::Path(binary) => is_own_binary(binary),
        }
    }
}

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
    // The gates' link must not lead to itself.
    let is_other_name = |name: &PathBuf| !name.parent().is_some_and(|folder| folder.ends_with(link::FOLDER));
    Ok(names.find(|name| is_own_binary(name) && is_other_name(name)).unwrap_or(running))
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

/// Ends the hook where ctxwarden was never set up. It reads its input first, or the agent would see a broken pipe.
fn unless_set_up() -> String {
    format!("test -d ~/{} || exec cat >/dev/null; ", link::FOLDER)
}

pub fn hook_command(callee: &Callee, agent: &str) -> String {
    let program = match callee {
        Callee::Link => format!("{}{}", unless_set_up(), gate_link(Path::new("~")).display()),
        Callee::Path(binary) => shlex::try_quote(&binary.to_string_lossy()).unwrap_or_default().into_owned(),
    };
    format!("{program} hook {agent} {}", fallback())
}

/// The callee and the agent in a command that some release of ctxwarden may have installed.
pub fn parse_hook(command: &str) -> Option<(Callee, String)> {
    let mut words = shlex::Shlex::new(command.strip_prefix(&unless_set_up()).unwrap_or(command));
    let (binary, verb, agent) = (PathBuf::from(words.next()?), words.next()?, words.next()?);
    let is_named = binary.ends_with("ctxwarden") || command.ends_with(&fallback());
    let callee = if binary == gate_link(Path::new("~")) { Callee::Link } else { Callee::Path(binary) };
    (is_named && verb == "hook").then_some((callee, agent))
}

/// Whether a hook command is exactly one that we install, and calls this very program.
pub fn is_our_hook(command: &str) -> bool {
    parse_hook(command).is_some_and(|(callee, agent)| {
        agent.chars().all(|letter| letter.is_ascii_lowercase())
            && hook_command(&callee, &agent) == command
            && callee.is_this_program()
    })
}

/// The callee of an extension that some release of ctxwarden may have installed, and whether it is unaltered.
pub fn parse_extension(source: &[u8]) -> Option<(Callee, bool)> {
    let source = str::from_utf8(source).ok().filter(|source| source.starts_with("// ctxwarden"))?;
    let value = source.lines().find_map(|line| line.strip_prefix(BINARY_LINE)?.strip_suffix(';'))?;
    let Ok(binary) = serde_json::from_str(value) else {
        // Git may check out a user's dotfiles with other line ends.
        return Some((Callee::Link, source.lines().eq(EXTENSION.lines())));
    };
    let template =
        source.replacen(&format!("{BINARY_LINE}{value};"), &format!("{BINARY_LINE}\"ctxwarden\";"), 1);
    Some((Callee::Path(binary), hex::encode(Sha256::digest(template)) == FIRST_EXTENSION_SHA256))
}

/// Whether an extension is exactly one that we install, and calls this very program.
pub fn is_our_extension(source: &[u8]) -> bool {
    parse_extension(source).is_some_and(|(callee, is_unaltered)| is_unaltered && callee.is_this_program())
}
