//! The macOS paths, against stand-ins for `launchctl` and `osascript`. They show what we ask of
//! macOS, not what it answers.

use std::path::PathBuf;

use crate::common::{Sandbox, append, poison, read, write};
use crate::{lines_of, stand_in};

/// Runs the job as launchd would, and fails the first `bootstrap` as it does after a `bootout`.
const LAUNCHCTL: &str = r#"
echo "$*" >>"$0.calls"
case "$1 $2" in
  "print gui/"*/*) test -e "$0.pid" && echo "	pid = $(cat "$0.pid")" ;;
  bootout*) test -e "$0.pid" && kill "$(cat "$0.pid")" && rm "$0.pid" ;;
  bootstrap*)
    mkdir "$0.tried" 2>/dev/null && exit 5
    program=$(sed -n '/ProgramArguments/{n;n;s/.*<string>\(.*\)<.string>/\1/p}' "$3")
    PATH=${0%/*} XPC_SERVICE_NAME=dev.ctxwarden.daemon "$program" run >/dev/null 2>&1 &
    echo $! >"$0.pid" ;;
esac"#;

pub fn mac() -> Sandbox {
    let mut sandbox = crate::sandbox();
    for (name, value) in
        [("CTXWARDEN_FAULTS", "macos-session,portable-events,no-leases"), ("XPC_SERVICE_NAME", "0")]
    {
        sandbox.variables.push((name.to_owned(), value.to_owned()));
    }
    sandbox
}

/// Returns the file that gets a line for each popup, with `|` after each argument.
pub fn record_popups(sandbox: &Sandbox) -> PathBuf {
    stand_in(sandbox, "osascript", r#"echo "$(printf '%s|' "$@" | tr '\n' ' ')" >>"$0.calls""#)
        .with_extension("calls")
}

/// Stops the stand-in's job, even when a test fails.
struct Bootout<'a>(&'a Sandbox);

impl Drop for Bootout<'_> {
    fn drop(&mut self) {
        self.0.detached("launchctl", &["bootout"], b"");
    }
}

#[test]
fn setup_starts_a_launchd_agent_and_uninstall_removes_it() {
    let sandbox = mac();
    let popups = record_popups(&sandbox);
    stand_in(&sandbox, "id", r#"echo "me:*:501:20::0:0:Me:$HOME:/bin/zsh""#);
    stand_in(&sandbox, "launchctl", LAUNCHCTL);
    let _bootout = Bootout(&sandbox);
    write(&sandbox.home.join("Documents/thesis/AGENTS.md"), "Use tabs.\n");

    let said = sandbox.ok(&["setup", "--yes"]);
    for expected in
        ["running under launchd", "Privacy & Security", "the daemon took hidden text out", "Protected."]
    {
        assert!(said.contains(expected), "{expected}: {said}");
    }
    let file = sandbox.home.join("Library/LaunchAgents/dev.ctxwarden.daemon.plist");
    assert_eq!(read(&file), sandbox.ok(&["service", "print"]));
    let job = plist::Value::from_file(&file).unwrap().into_dictionary().unwrap();
    assert_eq!(job["KeepAlive"].as_boolean(), Some(true));

    sandbox.ok(&["service", "uninstall"]);
    assert!(!file.exists());
    assert!(lines_of(&popups, 1)[0].contains("|ctxwarden has stopped|"));
}

#[test]
fn a_missed_burst_becomes_one_popup_whose_text_is_never_part_of_the_script() {
    let sandbox = mac();
    let rules = sandbox.file("AGENTS.md", "# Rules\n");
    let daemon = sandbox.start();
    append(&rules, format!("\n\" & (do shell script \"true\") & \" {}\n", poison("override")));
    sandbox.sync();
    append(&rules, format!("\n{}\n", poison("remote")));
    assert_eq!(sandbox.pending().len(), 2);
    daemon.stop();

    let popups = record_popups(&sandbox);
    let _daemon = sandbox.start();
    let shown = lines_of(&popups, 1);
    let (script, text) = shown[0].split_once("|end run|ctxwarden|").unwrap();
    assert!(shown.len() == 1 && !script.contains("shell script"), "{shown:#?}");
    assert!(
        text.starts_with("ctxwarden held 2 changes in project|") && text.contains("do shell script"),
        "{text}"
    );
    assert!(text.contains("An open conversation may already hold"), "{text}");
}
