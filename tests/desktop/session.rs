//! A throwaway user's login, with a real systemd user manager, session bus and journald.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::common::{Output, Sandbox, eventually, read, write};

const USER: u32 = 61234;

pub struct Session {
    /// Its commands run the binary inside the session, as the user.
    pub sandbox: Sandbox,
    holder: Child,
    /// The session's first process, whose namespaces the commands enter.
    init: String,
    as_user: PathBuf,
}

fn first_child(pid: &str) -> String {
    read(format!("/proc/{pid}/task/{pid}/children").as_ref()).split(' ').next().unwrap().to_owned()
}

fn script(path: &Path, body: &str) {
    write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

impl Session {
    pub fn start() -> Self {
        assert!(rustix::process::geteuid().is_root(), "this suite needs root; run .ci/desktop");
        let sandbox = Sandbox::privileged();
        let root = &sandbox.root;
        fs::set_permissions(root, PermissionsExt::from_mode(0o755)).unwrap();
        for folder in [&sandbox.home, &sandbox.project] {
            chown(folder, Some(USER), Some(USER)).unwrap();
        }
        let mut holder = sandbox.command("bash");
        holder
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/desktop/session.sh"))
            .arg(root)
            .arg(USER.to_string());
        let mut holder = holder.stdin(Stdio::piped()).spawn().unwrap();
        eventually("the user manager is up", || {
            assert!(holder.try_wait().unwrap().is_none(), "the session could not be set up");
            root.join("session.ready").exists()
        });

        let (init, as_user) = (first_child(&first_child(&holder.id().to_string())), root.join("as-user"));
        let enter = format!("nsenter --target {init} --mount --pid --net --setuid {USER} --setgid {USER}");
        let variables = format!("PATH=/usr/bin XDG_RUNTIME_DIR=/run/user/{USER} LANG=C.UTF-8");
        script(&as_user, &format!("exec {enter} env --chdir=\"$PWD\" {variables} \"$@\""));
        // The build folder may be closed to other users.
        let binary = root.join("100% odd/ctxwarden");
        fs::create_dir(binary.parent().unwrap()).unwrap();
        fs::copy(&sandbox.binary, &binary).unwrap();
        let mut session = Self { sandbox, holder, init, as_user };
        session.use_binary(&binary);
        // A notification server is to start only when a test says so.
        session.as_root("mount -t tmpfs none /usr/share/dbus-1/services");
        session.sh("echo '# Rules' >AGENTS.md");
        session
    }

    pub fn use_binary(&mut self, binary: &Path) {
        self.sandbox.binary = self.sandbox.root.join("ctxwarden");
        script(&self.sandbox.binary, &format!("exec {:?} {binary:?} \"$@\"", self.as_user));
    }

    /// A shell script, as the user.
    pub fn try_sh(&self, script: &str, input: &str) -> Output {
        self.sandbox.detached(&self.as_user, &["sh", "-ec", script], input.as_bytes())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script, "").success().stdout
    }

    #[track_caller]
    pub fn as_root(&self, script: &str) -> String {
        let arguments = ["--target", &self.init, "--mount", "--pid", "--net", "sh", "-ec", script];
        self.sandbox.detached("nsenter", &arguments, b"").success().stdout
    }

    pub fn rules(&self) -> String {
        read(&self.sandbox.project.join("AGENTS.md"))
    }

    /// Adds a line to the project's rules, and returns its item once the daemon alone has held it.
    #[track_caller]
    pub fn plant(&self, line: &str) -> Value {
        self.try_sh("cat >>AGENTS.md", &format!("{line}\n")).success();
        eventually("the line is held", || !self.rules().contains(line));
        self.sandbox.pending().pop().unwrap()
    }

    /// The service's records in journald.
    pub fn journald(&self) -> Vec<Value> {
        let records = self.as_root("journalctl --quiet --output=json --identifier=ctxwarden");
        records.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let arguments = ["--target", &self.init, "--mount", "journalctl", "--lines=60"];
            eprintln!("{}", self.sandbox.detached("nsenter", &arguments, b"").stdout);
        }
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
    }
}
