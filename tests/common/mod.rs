//! Runs the real binary under a throwaway home.
#![allow(dead_code, reason = "each test binary uses its own part")]

mod ordinary_user;
pub mod versions;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A fixture line from `tests/data/poison.toml`.
pub fn poison(name: &str) -> String {
    let lines: toml::Table = include_str!("../data/poison.toml").parse().unwrap();
    lines[name].as_str().unwrap().to_owned()
}

/// Waits for something that `sync` does not cover. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn append(path: &Path, content: impl AsRef<[u8]>) {
    File::options().append(true).create(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
}

#[track_caller]
pub fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.status, 0, "{self:#?}");
        self
    }
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    pub binary: PathBuf,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub state: PathBuf,
    pub config: PathBuf,
    /// Set for every command that is started from now on.
    pub variables: Vec<(String, String)>,
}

impl Sandbox {
    /// If the tests were started by root, the whole test process becomes an ordinary user.
    pub fn new() -> Self {
        Self::with_binary(ordinary_user::become_one())
    }

    /// For tests that need root themselves. They cannot share a process with those that use `new`.
    pub fn privileged() -> Self {
        Self::with_binary(env!("CARGO_BIN_EXE_ctxwarden").into())
    }

    fn with_binary(binary: PathBuf) -> Self {
        let folder = tempfile::Builder::new().prefix("cw-").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("home/project"));
        fs::create_dir_all(&project).unwrap();
        let (state, config) = match cfg!(target_os = "macos") {
            true => {
                ("Library/Application Support/ctxwarden", "Library/Application Support/ctxwarden/config.toml")
            }
            false => (".local/state/ctxwarden", ".config/ctxwarden/config.toml"),
        };
        Self {
            folder,
            binary,
            state: home.join(state),
            config: home.join(config),
            root,
            home,
            project,
            variables: Vec::new(),
        }
    }

    /// A file in the project.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(name);
        write(&path, content);
        path
    }

    /// Where omp keeps the project's lessons.
    pub fn learned(&self) -> PathBuf {
        let name = self.project.to_str().unwrap()[1..].replace('/', "-");
        self.home.join(format!(".omp/agent/memories/--{name}--/learned.md"))
    }

    /// Any program, in the project, with nothing of our own environment but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", std::env::var_os("PATH").unwrap());
        command.env("CTXWARDEN_TEST_SYSTEM", &self.root);
        command.envs(self.variables.iter().cloned()).current_dir(&self.project);
        command
    }

    /// Runs a program as an orphan, so that an agent that started the tests is not among its ancestors.
    pub fn detached(&self, program: impl AsRef<OsStr>, arguments: &[&str], input: &[u8]) -> Output {
        let status = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        let script = r#"exec 3<&0; (read -r _ <&3; "$@" <&3 3<&-; echo $? >"$0") &"#;
        let mut shell = self.command("/bin/sh");
        shell.args(["-c", script]).arg(status.path()).arg(program).args(arguments);
        let mut shell =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = shell.stdin.take().unwrap();
        shell.wait().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(&[b"\n", input].concat()));
            shell.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output {
            status: read(status.path()).trim().parse().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.detached(&self.binary, arguments, b"")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments).success().stdout
    }

    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        self.run(&[&["--json"], arguments].concat()).json()
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.detached("/bin/sh", &["-ec", script], b"").success().stdout
    }

    /// Makes the project a git repository, and commits what is there.
    pub fn init_git(&self) {
        write(
            &self.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n",
        );
        self.shell("git init -q; git add -A; git commit -qm start --allow-empty");
    }

    /// Guards the project with no daemon: changes are handled by `sync`.
    pub fn watch(&self) {
        self.ok(&["watch", "."]);
    }

    /// Starts the daemon on the project, and waits until it is ready.
    pub fn start(&self) -> Daemon {
        self.start_with(&["."])
    }

    pub fn start_with(&self, arguments: &[&str]) -> Daemon {
        let log = self.root.join("daemon.log");
        let output = File::options().append(true).create(true).open(&log).unwrap();
        let mut command = self.command(&self.binary);
        command.arg("run").args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(output);
        let mut daemon = Daemon { process: command.spawn().unwrap(), log };
        eventually("the daemon is ready", || {
            assert!(daemon.process.try_wait().unwrap().is_none(), "the daemon ended");
            self.json(&["status"]).first().is_some_and(|status| status["ready"] == true)
        });
        daemon
    }

    #[track_caller]
    pub fn sync(&self) {
        self.ok(&["sync"]);
    }

    /// Syncs first. Each copy of a text in many files has a row of its own here.
    #[track_caller]
    pub fn pending(&self) -> Vec<Value> {
        self.sync();
        let mut items = self.json(&["pending"]);
        let copies = items.iter().flat_map(|item| item["copies"].as_array()).flatten();
        let copies: Vec<Value> = copies.flat_map(|id| self.json(&["show", &id.to_string()])).collect();
        items.extend(copies);
        items.sort_by_key(|item| item["id"].as_i64());
        items
    }

    /// The one pending item, which must be in this state.
    #[track_caller]
    pub fn only_item(&self, state: &str) -> Value {
        let mut pending = self.pending();
        assert!(
            pending.len() == 1 && pending[0]["state"] == state,
            "expected one {state} item: {pending:#?}"
        );
        pending.remove(0)
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        let pending = self.pending();
        assert!(pending.is_empty(), "{pending:#?}");
    }

    #[track_caller]
    pub fn decide(&self, verb: &str, item: &Value) {
        self.ok(&[verb, &item["id"].to_string()]);
        self.sync();
    }

    /// Syncs first.
    pub fn log(&self, path: &Path) -> Vec<Value> {
        self.sync();
        self.json(&["log", "--limit", "0", path.to_str().unwrap()])
    }

    pub fn actions(&self, path: &Path) -> Vec<String> {
        self.log(path).iter().map(|entry| entry["action"].as_str().unwrap().to_owned()).collect()
    }

    pub fn status(&self) -> Value {
        self.json(&["status"]).remove(0)
    }

    /// Whether these bytes are anywhere in the journal's files.
    pub fn journal_contains(&self, text: &str) -> bool {
        let files =
            ["journal.db", "journal.db-wal"].map(|name| fs::read(self.state.join(name)).unwrap_or_default());
        files.iter().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
            || versions::versions_contain(&self.state, text.as_bytes())
    }
}

/// Killed when dropped.
pub struct Daemon {
    pub process: Child,
    pub log: PathBuf,
}

impl Daemon {
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), signal).unwrap();
    }

    /// Returns once every thread has stopped, which the signal alone does not ensure. `CONT` ends it.
    pub fn freeze(&self) {
        use rustix::process::{Pid, Signal, WaitOptions, waitpid};
        self.signal(Signal::STOP);
        waitpid(Some(Pid::from_child(&self.process)), WaitOptions::UNTRACED).unwrap();
    }

    pub fn stop(mut self) {
        self.signal(rustix::process::Signal::TERM);
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("daemon log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
