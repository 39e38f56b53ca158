//! Real processes, each paused at a known point while the witness looks.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::model::Certainty::{Exact, Inferred};
use crate::model::{Kind, Writer};
use crate::writer::{Witness, os};

const HOLD_AFTER_APPEND: &str = "exec 3>>notes.md; echo line >&3; pause";

struct Stage {
    _folder: TempDir,
    root: PathBuf,
    file: PathBuf,
    witness: Witness,
}

/// A shell script that stops at each `pause`, and at its end.
struct Actor(Child);

impl Actor {
    fn wait(&mut self) {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "paused\n");
        while os::status(self.0.id()).unwrap().running {
            std::thread::yield_now();
        }
    }

    fn resume(&mut self) {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
        self.wait();
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

impl Stage {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let file = root.join("notes.md");
        fs::write(&file, "first\n").unwrap();
        Self { _folder: folder, root, file, witness: Witness::default() }
    }

    /// Runs a script in a shell that goes by another program's name.
    fn start(&self, name: &str, script: &str, variables: &[(&str, &str)]) -> Actor {
        let program = self.root.join(name);
        if !program.exists() {
            symlink("/bin/sh", &program).unwrap();
        }
        let script = format!("pause() {{ echo paused; read _ || exit; }}; {script}; pause");
        let mut command = Command::new(program);
        command.args(["-c", &script, "-p"]).current_dir(&self.root).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", &self.root).envs(variables.iter().copied());
        let mut actor = Actor(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        actor.wait();
        actor
    }

    fn identify(&self) -> Writer {
        self.witness.identify(&self.file, &self.root, || true)
    }

    /// What the guard does while a writer keeps the file open.
    fn see_holder(&self) {
        self.witness.observe(&self.file);
        self.witness.look_for_holder(&self.file, || true);
    }

    fn observe_and_identify(&self) -> Writer {
        self.witness.observe(&self.file);
        self.identify()
    }

    fn append_unseen(&self) {
        let file = fs::OpenOptions::new().append(true).open(&self.file);
        file.unwrap().write_all(b"a line from somebody else\n").unwrap();
    }
}

fn pid(writer: &Writer) -> Option<u32> {
    writer.process.as_ref().map(|process| process.pid)
}

#[test]
fn a_process_seen_writing_is_exact() {
    let stage = Stage::new();
    let shell = stage.start("tool", HOLD_AFTER_APPEND, &[("SECRET", "hush")]);
    let writer = stage.observe_and_identify();
    assert_eq!((writer.kind, writer.certainty), (Kind::Process, Exact));
    assert_eq!(pid(&writer), Some(shell.0.id()));
    assert_eq!(writer.cwd.as_deref().map(Path::new), Some(&*stage.root));
    assert_eq!(writer.ancestry, [""; 0]);
    assert!(!serde_json::to_string(&writer).unwrap().contains("hush"));
}

#[test]
fn it_stays_exact_after_it_has_written_more_and_gone() {
    let stage = Stage::new();
    let mut shell = stage.start("tool", "exec 3>notes.md; pause; echo new >&3; exec 3>&-", &[]);
    stage.see_holder();
    shell.resume();
    drop(shell);
    stage.witness.observe_close(&stage.file, || ());
    assert_eq!(stage.identify().to_string(), "tool");
}

#[test]
fn the_child_of_a_headless_agent_is_that_agent() {
    let stage = Stage::new();
    let child = "sh -c 'exec 3>>notes.md; echo line >&3; echo paused; read _'; exit";
    let _agent = stage.start("claude", child, &[("CLAUDE_CODE_SESSION_ID", "1234abcd-5678")]);
    let writer = stage.observe_and_identify();
    assert_eq!(writer.to_string(), "claude (session 1234abcd, unattended)");
    assert_eq!(writer.ancestry, ["claude"]);
}

#[test]
fn an_install_script_names_its_package() {
    let stage = Stage::new();
    let variables = [("npm_lifecycle_event", "postinstall"), ("npm_package_name", "left-pad")];
    let _script = stage.start("tool", HOLD_AFTER_APPEND, &variables);
    assert_eq!(stage.observe_and_identify().to_string(), "npm install script of left-pad");
}

#[test]
fn a_writer_that_has_closed_the_file_is_only_inferred() {
    let stage = Stage::new();
    let _editor = stage.start("vim", "echo line >>notes.md", &[]);
    let writer = stage.observe_and_identify();
    assert_eq!((writer.kind, &*writer.to_string()), (Kind::Person, "probably vim"));
}

#[test]
fn a_crowd_of_newer_processes_does_not_hide_the_writer() {
    let (stage, elsewhere) = (Stage::new(), Stage::new());
    let _editor = stage.start("vim", "echo line >>notes.md", &[]);
    let _crowd: Vec<Actor> = (0..60).map(|_| elsewhere.start("tool", ":", &[])).collect();
    assert_eq!(stage.observe_and_identify().to_string(), "probably vim");
}

#[test]
fn equal_suspects_make_the_writer_unknown() {
    let stage = Stage::new();
    let _both = ["vim", "claude"].map(|name| stage.start(name, "echo line >>notes.md", &[]));
    assert_eq!(stage.observe_and_identify(), Writer::default());
}

#[test]
fn nobody_is_blamed_without_an_observation() {
    let stage = Stage::new();
    let _agent = stage.start("claude", HOLD_AFTER_APPEND, &[]);
    assert_eq!(stage.identify(), Writer::default());
    stage.witness.observe(&stage.file);
    stage.witness.forget(&stage.file);
    assert_eq!(stage.identify(), Writer::default());
}

#[test]
fn a_reader_or_a_stale_holder_is_never_exact() {
    for script in ["exec 3<notes.md", "exec 3>>notes.md", HOLD_AFTER_APPEND] {
        let stage = Stage::new();
        let _agent = stage.start("claude", script, &[]);
        stage.append_unseen();
        assert_eq!(stage.observe_and_identify().certainty, Inferred, "{script}");
    }
}

#[test]
fn a_lasting_holder_is_exact_only_for_its_own_writes() {
    let stage = Stage::new();
    let script = format!("{HOLD_AFTER_APPEND}; echo two >&3; pause; echo three >&3");
    let mut shell = stage.start("tool", &script, &[]);
    assert_eq!(stage.observe_and_identify().certainty, Exact);
    shell.resume();
    assert_eq!(stage.observe_and_identify().certainty, Exact);
    stage.append_unseen();
    shell.resume();
    assert_eq!(stage.observe_and_identify().to_string(), "probably tool");
}

#[test]
fn a_shared_change_is_never_exact() {
    for order in ["before", "after", "at once"] {
        let stage = Stage::new();
        if order != "after" {
            stage.append_unseen();
        }
        if order == "before" {
            stage.witness.observe(&stage.file);
        }
        let _agent = stage.start("claude", HOLD_AFTER_APPEND, &[]);
        stage.see_holder();
        match order {
            "after" => stage.append_unseen(),
            "at once" => stage.witness.observe_close(&stage.file, || ()),
            _ => {}
        }
        assert_eq!(stage.identify().certainty, Inferred, "{order}");
    }
}

#[test]
fn a_write_right_behind_a_seen_one_is_not_credited_to_it() {
    let stage = Stage::new();
    let agent = stage.start("claude", HOLD_AFTER_APPEND, &[]);
    stage.see_holder();
    drop(agent);
    stage.append_unseen();
    stage.witness.observe_close(&stage.file, || ());
    assert_eq!(stage.identify().certainty, Inferred);
}

fn renamed_by(stage: &Stage, pid: u32) -> Writer {
    let temporary = stage.root.join(format!("notes.md.tmp.{pid}.0123456789ab"));
    fs::rename(&temporary, &stage.file).unwrap();
    stage.witness.observe_temporary(&temporary, &stage.file);
    stage.observe_and_identify()
}

#[test]
fn a_pid_in_a_temporary_name_counts_only_for_claude_code() {
    let stage = Stage::new();
    let script = "echo new >$NAME.tmp.$$.0123456789ab";
    let other = stage.start("tool", script, &[("NAME", "notes.md")]);
    assert_eq!(renamed_by(&stage, other.0.id()).certainty, Inferred);
    drop(other);
    let agent = stage.start("claude", script, &[("NAME", "notes.md")]);
    assert_eq!(renamed_by(&stage, agent.0.id()).to_string(), "claude (unattended)");
}

#[test]
fn a_forged_pid_does_not_frame_an_agent() {
    let stage = Stage::new();
    let agent = stage.start("claude", ":", &[]);
    let script = format!("echo new >notes.md.tmp.{}.0123456789ab", agent.0.id());
    let _forger = stage.start("tool", &script, &[]);
    assert_eq!(renamed_by(&stage, agent.0.id()).certainty, Inferred);
}
