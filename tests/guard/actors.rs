//! Real processes that stand in for agents.

use crate::common::{Output, Sandbox};

#[derive(Clone, Copy)]
pub enum Agent {
    Headless,
    /// Driven by an editor, so a person is attending.
    Attended,
}

impl Sandbox {
    /// Runs a script in a shell that the process table shows as Claude Code. `$CW` is the binary.
    pub fn as_agent(&self, agent: Agent, session: &str, script: &str) -> Output {
        let program = self.root.join("claude");
        if !program.exists() {
            std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
        }
        let flag = match agent {
            Agent::Headless => "-p",
            Agent::Attended => "--acp",
        };
        let variables = format!("CW={} CLAUDE_CODE_SESSION_ID={session}", self.binary.display());
        let tool = format!("{variables} /bin/sh -ec {}; exit $?", shlex::try_quote(script).unwrap());
        self.detached(&program, &["-c", &tool, "claude", flag], b"")
    }
}

/// Shell that appends a line and keeps the file open until the guard has looked, so that the writer is exact.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "most tests of writers need Linux"))]
pub fn append_in_view(file: &str, line: &str) -> String {
    format!("exec 4>>{file}; echo {} >&4; \"$CW\" sync 4>&-; exec 4>&-", shlex::try_quote(line).unwrap())
}
