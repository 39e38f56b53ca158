//! Runs `ctxwarden review` in a tmux server of its own.

use std::time::{Duration, Instant};

use crate::common::Sandbox;

pub struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    /// At 80x24. The server is an orphan, so an agent that started the tests is not among its ancestors.
    pub fn review(sandbox: &'a Sandbox) -> Self {
        let (terminal, binary) = (Self(sandbox), sandbox.binary.to_str().unwrap());
        let script = r#""$0" review; echo "status $?"; stty -a; exec cat"#;
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "/bin/sh", "-c", script, binary]);
        terminal.expect("ctxwarden review");
        terminal
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.0.command("tmux");
        command.env("LANG", "C.UTF-8").args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.root.join("tmux"));
        let output = command.args(arguments).output().expect("tmux is installed");
        assert!(output.status.success() || std::thread::panicking(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns the screen once it shows `text` and has been drawn whole.
    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        let (deadline, mut earlier) = (Instant::now() + Duration::from_secs(60), String::new());
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if screen.contains(text) && screen == earlier {
                return screen;
            }
            assert!(Instant::now() < deadline, "{text:?} is not on the screen:\n{screen}");
            earlier = screen;
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub fn press(&self, key: &str, expected: &str) -> String {
        self.tmux(&["send-keys", key]);
        self.expect(expected)
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}
