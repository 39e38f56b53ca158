//! Our lines in the repository's `config` and `info/attributes`. All worktrees share those two files.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use gix::bstr::ByteSlice;

use super::lock;
use super::record::{FALLBACK, FOLDER, Record};
use crate::disk::{self, Stamp};
use crate::faults::crash_point;
use crate::hook_install::own_binary;
use crate::writer::git::{Repository, git_dirs_in};

pub const FILTER: &str = "ctxwarden";
pub const ATTRIBUTE: &str = " filter=ctxwarden";
const SECTION: &str = "[filter \"ctxwarden\"]";

pub fn update(repository: &Repository) -> io::Result<()> {
    lock::clear(&repository.git_dir().join("index"))?;
    update_shared(repository.common_dir())
}

/// Sets the filter on the paths that some worktree has a record for, and on no other.
pub fn update_shared(common_dir: &Path) -> io::Result<()> {
    let records = git_dirs_in(common_dir).flat_map(|git_dir| Record::all_in(&git_dir));
    let lines: BTreeSet<String> = records
        .filter(|record| record.is_filtered)
        .map(|record| attribute_for(record.name.as_ref()))
        .collect();
    let set_attributes = || {
        edit(&common_dir.join("info/attributes"), |old| {
            let others = old.lines_with_terminator().filter(|line| !line.trim_end().ends_with_str(ATTRIBUTE));
            Ok(joined(others, &lines.iter().cloned().collect::<String>()))
        })
    };
    if lines.is_empty() {
        set_attributes()?;
    }
    edit(&common_dir.join("config"), |old| with_section(old, !lines.is_empty()))?;
    crash_point("git-config");
    set_attributes()
}

pub fn is_set(repository: &Repository, name: &Path) -> bool {
    let has = |file: &str, text: &str| {
        let content = disk::read_content(&repository.common_dir().join(file));
        content.is_ok_and(|content| content.unwrap_or_default().contains_str(text))
    };
    has("config", SECTION) && has("info/attributes", &attribute_for(name))
}

/// A pattern for this path alone. Git first reads it as a C string if it is quoted, and then as a glob.
fn attribute_for(name: &Path) -> String {
    let name = name.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    let escaped = name.iter().map(|byte| match byte {
        b'\\' => r"\\\\".to_owned(),
        b'*' | b'?' | b'[' => format!(r"\\{}", char::from(*byte)),
        _ if is_plain(byte) => char::from(*byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    });
    let quote = if name.iter().all(is_plain) { "" } else { "\"" };
    format!("{quote}/{}{quote}{ATTRIBUTE}\n", escaped.collect::<String>())
}

fn with_section(config: &[u8], is_wanted: bool) -> io::Result<Vec<u8>> {
    let mut section = String::new();
    if is_wanted {
        let binary = own_binary().map_err(io::Error::other)?;
        section = section_for(&binary)?;
        // The service and a shell may know the same binary by different names.
        let by_real_name = section_for(&binary.canonicalize().unwrap_or(binary))?;
        if config.contains_str(&section) || config.contains_str(by_real_name) {
            return Ok(config.to_vec());
        }
    }
    let mut is_ours = false;
    let others = config.lines_with_terminator().filter(|line| {
        if line.trim_start().starts_with(b"[") {
            is_ours = line.trim() == SECTION.as_bytes();
        }
        !is_ours || line.trim_start().starts_with(b"#")
    });
    Ok(joined(others, &section))
}

/// The filter is not `required`, so git goes on whatever becomes of it.
fn section_for(binary: &Path) -> io::Result<String> {
    let quoted = binary.to_str().and_then(|path| shlex::try_quote(path).ok());
    let binary = quoted.ok_or_else(|| io::Error::other("the path of the ctxwarden binary is not UTF-8"))?;
    let binary = binary.replace('%', "%%");
    let value = |verb: &str, fallback: &str| {
        let command = format!("test -x {binary} && exec {binary} git-filter {verb} -- %f; {fallback}cat");
        format!("\t{verb} = \"{}\"\n", command.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let script =
        format!(r#"s=$(git rev-parse --git-dir)/{FOLDER}/{FALLBACK}; test -f "$s" && exec sh "$s" %f; "#);
    Ok(format!("{SECTION}\n{}{}", value("clean", &script), value("smudge", "")))
}

fn joined<'a>(lines: impl Iterator<Item = &'a [u8]>, ours: &str) -> Vec<u8> {
    let mut bytes: Vec<u8> = lines.flatten().copied().collect();
    if !ours.is_empty() && bytes.last().is_some_and(|last| *last != b'\n') {
        bytes.push(b'\n');
    }
    [&bytes, ours.as_bytes()].concat()
}

/// No link is followed, since an unpacked archive can bring its own git folder.
fn edit(file: &Path, change: impl Fn(&[u8]) -> io::Result<Vec<u8>>) -> io::Result<()> {
    let edit = || {
        let (stamp, old) = (Stamp::at(file), disk::read_content(file)?.unwrap_or_default());
        let new = change(&old)?;
        lock::clear(file)?;
        if new == old {
            return Ok(());
        } else if file.ancestors().take(2).any(Path::is_symlink) {
            return Err(io::Error::other("it is behind a link"));
        }
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        lock::replace(file, stamp, Some(&new[..]).filter(|new| !new.is_empty()))
    };
    edit().map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", file.display())))
}
