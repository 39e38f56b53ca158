//! Asks the `git` program for refs that are kept in a reftable, which gix cannot read.
//!
//! Only built-in commands that list refs are run. No alias can replace those, and they start no hook or filter.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use gix::ObjectId;

use super::refs::{self, Move};

const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 32 << 20;

/// The refs as one worktree sees them, with its `HEAD`, `ORIG_HEAD` and the like.
pub type Refs = BTreeMap<String, Ref>;

pub struct Ref {
    pub id: ObjectId,
    pub is_symbolic: bool,
}

pub fn refs(git_dir: &Path) -> Result<Refs, String> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let listed = ask(git_dir, &["for-each-ref", "--include-root-refs", format])?;
    let read = |line: &str| {
        let mut words = line.split(' ');
        let (id, name) = (refs::parse(words.next()?)?, words.next()?);
        Some((name.to_owned(), Ref { id, is_symbolic: !words.next()?.is_empty() }))
    };
    Ok(listed.lines().filter_map(read).collect())
}

/// The commit that each worktree has checked out.
pub fn heads(git_dir: &Path) -> Vec<ObjectId> {
    let listed = ask(git_dir, &["worktree", "list", "--porcelain", "-z"]).unwrap_or_default();
    listed.split('\0').filter_map(|field| refs::parse(field.strip_prefix("HEAD ")?)).collect()
}

/// Every reflog by the name of its ref, oldest move first. Other worktrees' HEADs are among them.
pub fn logs(git_dir: &Path) -> Option<BTreeMap<String, Vec<Move>>> {
    let plain = ["--no-show-signature", "--no-mailmap", "--no-notes", "--no-patch", "--encoding=UTF-8"];
    let arguments = [&["log", "--walk-reflogs", "--all", "--format=%H %gD %gs"], &plain[..]].concat();
    let mut logs: BTreeMap<String, Vec<Move>> = BTreeMap::new();
    for line in ask(git_dir, &arguments).ok()?.lines().rev() {
        let (id, rest) = line.split_once(' ')?;
        let (name, rest) = rest.split_once("@{")?;
        let (to, message) = (refs::parse(id)?, rest.split_once("} ")?.1.to_owned());
        // A clone's entry for a remote-tracking ref has no message, and tells where that ref started.
        let from = message.is_empty().then_some(to);
        logs.entry(name.to_owned()).or_default().push(Move { from, to, message });
    }
    Some(logs)
}

pub fn resolve(git_dir: &Path, revision: &str) -> Option<ObjectId> {
    refs::parse(ask(git_dir, &["rev-parse", "--verify", "--end-of-options", revision]).ok()?.trim())
}

/// The repository's configuration still applies, so each way in which it could start a program is closed.
/// With no protocol allowed, a partial clone cannot fetch an object that it lacks.
pub(super) fn command(git_dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
    git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
    git.args(["--no-pager", "--no-replace-objects", "--no-optional-locks"]);
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "--git-dir"]).arg(git_dir);
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    git
}

/// Git would wait for ever on a pipe in place of one of its files, so it gets a limited time.
fn ask(git_dir: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git =
        command(git_dir).args(arguments).spawn().map_err(|cause| format!("git did not start: {cause}"))?;
    let (output, (sender, receiver)) = (git.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = output.and_then(|output| output.take(MAX_BYTES as u64).read_to_end(&mut bytes).ok());
        sender.send(read.filter(|size| *size < MAX_BYTES).map(|_| bytes))
    });
    let answer = receiver.recv_timeout(MAX_TIME).ok().flatten();
    if answer.is_none() {
        git.kill().ok();
    }
    match (git.wait(), answer) {
        (Ok(status), Some(bytes)) if status.success() => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        (_, Some(_)) => Err(format!("`git {}` failed", arguments[0])),
        (_, None) => Err(format!("`git {}` took too long, or printed too much", arguments[0])),
    }
}
