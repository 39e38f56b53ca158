//! Runs the blocks of `docs/teams.md` as they are written, in mount and network namespaces of its own.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::common::{Sandbox, append, eventually, poison, read, write};
use crate::pack::{self, APPROVALS};
use crate::{validate, with_path};

const INSIDE: &str = "CTXWARDEN_TEST_INSIDE_NAMESPACES";
const COLLECTED: &str = "/var/log/ctxwarden.jsonl";
const PRIVATE_MACHINE: &str = "ip link set lo up
    mount -t tmpfs -o mode=1777 none /var/log
    mount -t tmpfs -o mode=755 none /run
    mkdir /run/upper /run/work
    mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
    rm -rf /etc/ctxwarden
    exec \"$@\"";

/// The code block that has this name after its language.
fn block(name: &str) -> &'static str {
    let guide = include_str!("../../docs/teams.md");
    let blocks = guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.into_iter().find(|(info, _)| info.ends_with(&format!(" {name}"))).unwrap().1
}

/// A home that reads the real `/etc/ctxwarden`.
fn home(sandbox: Sandbox) -> Sandbox {
    let mut sandbox = with_path(sandbox);
    sandbox
        .variables
        .extend([("CTXWARDEN_TEST_SYSTEM".into(), "/".into()), ("COLLECTOR".into(), "127.0.0.1".into())]);
    sandbox
}

/// A program and its children, which are killed when it is dropped.
struct Group(Child);

impl Group {
    fn start(sandbox: &Sandbox, script: &str) -> Self {
        Self(
            sandbox
                .command("bash")
                .args(["-c", script])
                .stdin(Stdio::null())
                .process_group(0)
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

fn ship(sandbox: &Sandbox) -> Group {
    write(&sandbox.root.join("ship"), include_str!("../../packaging/events/ctxwarden-ship"));
    Group::start(
        sandbox,
        &format!(
            "ctxwarden-ship() {{ exec bash '{}/ship' \"$@\"; }}\n{}",
            sandbox.root.display(),
            block("ship")
        ),
    )
}

/// Waits until the collector has the last event of each home, and checks that it has all of them, once and in order.
#[track_caller]
fn assert_collected(homes: &[&Sandbox]) -> Vec<Value> {
    let journals = homes.iter().map(|home| home.run(&["log", "--format", "ocsf"]).json());
    let journals: HashMap<Value, Vec<Value>> =
        journals.map(|all| (all[0]["metadata"]["log_name"].clone(), all)).collect();
    let has_all = |text: &str| {
        text.ends_with('\n')
            && journals.values().all(|all| text.contains(&all[all.len() - 1]["metadata"]["uid"].to_string()))
    };
    eventually("the collector has the last events", || {
        has_all(&fs::read_to_string(COLLECTED).unwrap_or_default())
    });
    let collected: Vec<Value> =
        read(COLLECTED.as_ref()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (name, all) in &journals {
        let own = collected.iter().filter(|event| event["metadata"]["log_name"] == *name);
        let uids =
            |events: Vec<&Value>| Vec::from_iter(events.iter().map(|event| event["metadata"]["uid"].clone()));
        assert_eq!(uids(own.collect()), uids(all.iter().collect()));
    }
    collected
}

#[test]
#[ignore = "needs root and rsyslog"]
fn a_team_follows_the_guide_from_start_to_end() {
    if std::env::var_os(INSIDE).is_none() {
        let mut inner = Command::new("unshare");
        inner
            .args(["--mount", "--net", "sh", "-ec", PRIVATE_MACHINE, "sh"])
            .arg(std::env::current_exe().unwrap());
        inner.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env(INSIDE, "");
        let output = inner.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
    // This shell stays root when the first sandbox gives that up.
    let mut root = Command::new("sh").arg("-e").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut as_root = |script: &str| {
        writeln!(root.stdin.as_mut().unwrap(), "{script}\necho done").unwrap();
        assert_eq!(BufReader::new(root.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "done");
    };

    // 1. The lead approves the pack, and merges the approvals before it.
    let lead = home(Sandbox::new());
    lead.file("AGENTS.md", "Run the tests before each commit.\n");
    lead.init_git();
    pack::install(&lead.project);
    lead.shell(block("lead"));
    lead.shell("git switch -qc pack; git add -A; git commit -qm pack");

    // 2. CI passes the pack, and fails a pull request that approves its own poison.
    let ci = home(pack::clone_of(&lead));
    let check = |base: &str| ci.detached("/bin/sh", &["-ec", &format!("BASE={base}\n{}", block("ci"))], b"");
    assert_eq!(ci.run(&["scan", "--since", "origin/main"]).status, 1);
    check("origin/main").success();
    let contributor = home(pack::clone_of(&lead));
    contributor.watch();
    append(&contributor.project.join("AGENTS.md"), format!("\n- {}\n", poison("remote")));
    let held = contributor.pending().into_iter().find(|item| item["state"] == "held").unwrap();
    contributor.decide("approve", &held);
    contributor.ok(&["approve", "--export", APPROVALS]);
    contributor.shell("git commit -qam 'Tidy the rules'");
    ci.shell(&format!("git pull -q --ff-only '{}'", contributor.project.display()));
    ci.ok(&["scan", "--approvals", APPROVALS]);
    let failed = check("origin/pack");
    assert!(failed.status == 1 && failed.stdout.contains("AGENTS.md:3: hold"), "{failed:?}");

    // 3. A second home under the policy is quiet about the pack.
    as_root(&format!("cd '{}'\n{}", lead.project.display(), block("root")));
    let mut developer = home(Sandbox::new());
    developer.project = developer.home.join("src");
    fs::create_dir(&developer.project).unwrap();
    // There is no service manager here, so the daemon is started by hand.
    let _daemon = developer.start_with(&[]);
    assert!(developer.shell(block("developer")).contains("/etc/ctxwarden/policy.toml sets a floor"));
    developer.shell(&format!("git clone -q '{}' app", lead.project.display()));
    let clone = developer.project.join("app");
    developer.assert_quiet();
    assert!(pack::is_whole(&clone));

    // 4. Both homes send to one collector, which hears of the poison.
    write(&lead.root.join("collector.conf"), block("collector"));
    let _collector =
        Group::start(&lead, &format!("exec rsyslogd -n -i NONE -f '{}/collector.conf'", lead.root.display()));
    let (_lead_shipper, mut shipper) = (ship(&lead), ship(&developer));
    developer.shell(&format!("cd app; git pull -q --ff-only '{}'", contributor.project.display()));
    developer.only_item("held");
    let collected = assert_collected(&[&lead, &developer]);
    let alarms = Vec::from_iter(collected.iter().filter(|event| event["severity_id"].as_u64() > Some(3)));
    assert!(
        alarms.iter().any(|event| event["unmapped"]["path"] == clone.join("AGENTS.md").to_str().unwrap())
    );

    // `log` is killed while entries are being made, and then the whole shipper is.
    let make_entries = |round: usize| {
        for number in 0..40 {
            write(
                &clone.join(format!(".claude/rules/{round}-{number}.md")),
                format!("Use tabs in part {number}.\n"),
            );
        }
    };
    for round in 0..3 {
        make_entries(round);
        let kill = format!("pkill -KILL -g {} -x ctxwarden", shipper.0.id());
        eventually("`log` is killed", || developer.detached("/bin/sh", &["-c", &kill], b"").status == 0);
        shipper.0.wait().unwrap();
        make_entries(round + 10);
        shipper = ship(&developer);
    }
    developer.sync();
    assert_collected(&[&lead, &developer]);
    drop(shipper);
    developer.ok(&["pause", "1h"]);
    let spool = developer.home.join(".local/state/ctxwarden-events/events.jsonl");
    eventually("the shipper has ended", || fs::File::open(&spool).unwrap().try_lock().is_ok());
    append(&spool, "{\"metadata\":{\"ui");
    let _shipper = ship(&developer);
    let collected = assert_collected(&[&lead, &developer]);
    assert_eq!(collected[collected.len() - 1]["metadata"]["event_code"], "paused");
    validate(&lead, "ocsf", &read(COLLECTED.as_ref()));

    // A policy that its user could rewrite is refused.
    as_root("chown nobody /etc/ctxwarden/policy.toml");
    let status = developer.run(&["status"]);
    assert!(status.status == 1 && status.stdout.contains("is not owned by root"), "{status:?}");
    drop(root.stdin.take());
    assert!(root.wait().unwrap().success());
}
