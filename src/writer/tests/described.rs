//! What a given family of processes is taken for.

use std::sync::Arc;

use crate::model::{Certainty, Kind, Writer};
use crate::writer::caller;
use crate::writer::lineage::{Lineage, Member};
use crate::writer::os::{Identity, Launch, Status};
use crate::writer::program::Program;

/// `child < parent < …`, each a command after its variables. `TTY=1` gives it a terminal.
fn family(text: &str) -> Lineage {
    let member = |(depth, command): (usize, &str)| {
        let words = shlex::split(command).unwrap();
        let start = words.iter().position(|word| !word.contains('=')).unwrap();
        let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
        let launch = Launch {
            variables: words[..start].iter().filter_map(pair).collect(),
            arguments: words[start..].to_vec(),
        };
        let name = words[start].rsplit('/').next().unwrap();
        let terminal = command.contains("TTY=1");
        let pid = 100 - depth as u32;
        Member {
            program: Arc::new(Program::new(name, launch, || terminal)),
            status: Status { id: Identity { pid, born: 0 }, parent: pid - 1, terminal, ..Status::default() },
            cwd: None,
        }
    };
    Lineage { members: text.split(" < ").enumerate().map(member).collect() }
}

fn described(text: &str, observer: &str) -> (Kind, String) {
    let writer = family(text).describe(&family(observer));
    (writer.kind, writer.to_string().replace("probably ", ""))
}

#[test]
fn names_each_sort_of_writer() {
    use Kind::*;
    for (text, kind, label) in [
        ("/usr/bin/vim.basic a.md < TTY=1 -zsh", Person, "vim.basic"),
        ("TTY=1 bash -l", Person, "bash"),
        ("TTY=1 bash --init-file /code/integration.sh", Person, "bash"),
        ("sed -i x a.md < TTY=1 bash", Person, "sed"),
        ("CLAUDECODE=1 vim < CLAUDECODE=1 TTY=1 bash < code", Person, "vim"),
        ("sed -i x a.md < TTY=1 bash script.sh", Process, "sed"),
        ("TTY=1 sh -c 'echo claude'", Process, "sh"),
        ("python3 gen.py < TTY=1 bash", Process, "python3"),
        ("vim -es < bash -c x < TTY=1 claude", Agent, "claude"),
        ("TTY=1 claude -p hello", Agent, "claude (unattended)"),
        ("claude", Agent, "claude (unattended)"),
        ("claude --output-format stream-json < 'Code Helper (Plugin)'", Agent, "claude"),
        ("CLAUDE_CODE_SESSION_ID=1234abcd-ef bash -c x < TTY=1 claude", Agent, "claude (session 1234abcd)"),
        ("CLAUDE_CODE_SESSION_ID=outer claude -p x < TTY=1 claude", Agent, "claude (unattended)"),
        ("CLAUDECODE=1 codex --codex-run-as-fs-helper < TTY=1 codex exec x", Agent, "codex (unattended)"),
        ("codex app-server", Agent, "codex"),
        ("TTY=1 node --max-old-space-size=9 /a/.bin/gemini", Agent, "gemini"),
        ("CI=true TTY=1 bun /a/.bin/omp", Agent, "omp"),
        ("CLAUDECODE=1 OMPCODE=1 sh -c x", Agent, "omp (unattended)"),
        ("CURSOR_AGENT=1 zsh -c x < cursor", Agent, "cursor"),
        ("git -C a -c b=c switch x < claude -p x", Git, "git"),
        ("git show x:a.md < claude -p x", Agent, "claude (unattended)"),
        ("git apply x.patch < codex exec x", Agent, "codex (unattended)"),
        (
            "npm_lifecycle_event=postinstall npm_package_name=a node x.js < 'npm install' < claude",
            Installer,
            "npm install script of a",
        ),
        (
            "npm_lifecycle_event=install npm_package_name=a npm_config_user_agent=pnpm/9 sh -c x",
            Installer,
            "pnpm install script of a",
        ),
        (
            "npm_lifecycle_event=build node x.js < npm_lifecycle_event=postinstall npm_package_name=a sh -c x",
            Installer,
            "npm install script of a",
        ),
        ("python setup.py < python3.12 -m pip install .", Installer, "pip install"),
        ("python -c x < uv pip install a", Installer, "uv install"),
        ("CARGO_PKG_NAME=a /t/build-script-build < cargo build", Installer, "cargo install script of a"),
        ("CARGO_PKG_NAME=a /t/a < cargo run", Process, "a"),
        ("npm_lifecycle_event=prepare npm_command=run-script node x.js < 'npm run prepare'", Process, "node"),
        ("npm_lifecycle_event=npx TTY=1 node /a/.bin/gemini < 'npm exec gemini'", Agent, "gemini"),
    ] {
        assert_eq!(described(text, "ctxwarden run"), (kind, label.into()), "{text}");
    }
}

#[test]
fn each_agent_is_known_however_it_is_installed() {
    let python = "/opt/homebrew/Frameworks/Python.framework/Resources/Python.app/Contents/MacOS/Python";
    for (text, label) in [
        (&*format!("TTY=1 {python} /opt/homebrew/bin/aider"), "aider"),
        (&format!("TTY=1 {python} /opt/homebrew/bin/aider --message x"), "aider (unattended)"),
        ("TTY=1 python3 -X utf8 -m aider", "aider"),
        ("TTY=1 python3.12 /h/.local/bin/hermes", "hermes"),
        ("TTY=1 python -m hermes_cli.main gateway run", "hermes (unattended)"),
        ("HERMES_SESSION_ID=one sh -c x < TTY=1 hermes", "hermes (session one)"),
        ("PI_CODING_AGENT=true sh -c x < openclaw-gateway", "openclaw (unattended)"),
        ("TTY=1 node /usr/lib/node_modules/openclaw/openclaw.mjs tui", "openclaw"),
        ("OPENCLAW_SHELL=exec sh -c x", "openclaw (unattended)"),
        ("TTY=1 pi", "pi"),
        ("TTY=1 node /usr/local/bin/pi -p x", "pi (unattended)"),
        ("TTY=1 node --require a.js /n/@mariozechner/pi-coding-agent/dist/cli.js", "pi"),
        ("TTY=1 bun run /n/@oh-my-pi/pi-coding-agent/src/cli.ts", "omp"),
        ("TTY=1 /h/.amp/bin/amp -x hello", "amp (unattended)"),
        ("TTY=1 node /n/@sourcegraph/amp/dist/main.js", "amp"),
        ("CLAUDECODE=1 AMP_CURRENT_THREAD_ID=T-1 sh -c x", "amp (session T-1, unattended)"),
        ("TTY=1 goose session", "goose"),
        ("TTY=1 kiro-cli chat --no-interactive x", "kiro (unattended)"),
        ("TTY=1 /n/node_modules/cline/bin/.cline", "cline"),
        ("OPENCODE=1 sh -c x < TTY=1 kilo run x", "kilo (unattended)"),
        ("TTY=1 node /a/.bin/cn -p x", "continue (unattended)"),
        ("TTY=1 droid exec x", "droid (unattended)"),
        ("TTY=1 node /a/.bin/auggie", "augment"),
        ("TTY=1 crush", "crush"),
        ("TTY=1 junie --task=x", "junie (unattended)"),
    ] {
        assert_eq!(described(text, "ctxwarden run"), (Kind::Agent, label.into()), "{text}");
    }
}

#[test]
fn a_program_whose_name_is_like_an_agents_is_no_agent() {
    for text in [
        "python3 pi",
        "python3 -m pi",
        "python3 /home/pi/pi.py",
        "node scripts/amp",
        "node /n/node_modules/@ampproject/toolbox-cli/index.js",
        "/home/pi/bin/pi3",
        "amp2 a.md",
        "ampere",
        "goose up",
        "hermes -emit-binary a.js",
        "PI_CODING_AGENT_DIR=/a HERMES_HOME=/b make pi",
    ] {
        assert_eq!(described(text, "ctxwarden run").0, Kind::Process, "{text}");
    }
}

#[test]
fn values_that_the_daemon_inherited_are_no_evidence() {
    let daemon = "CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one ctxwarden run";
    let sibling = "CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one sh -c x";
    assert_eq!(described(sibling, daemon).0, Kind::Process);
    let other = "CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=two sh -c x";
    assert_eq!(described(other, daemon).1, "claude (session two, unattended)");
}

#[test]
fn a_caller_is_an_agent_on_any_sign_but_weak_signs_leave_doubt() {
    for (text, agent, in_doubt) in [
        ("ctxwarden < TTY=1 bash < code", None, false),
        ("npm_lifecycle_event=test ctxwarden < sh -c x", None, false),
        ("CLAUDECODE=1 ctxwarden < TTY=1 bash < code", Some("claude"), true),
        ("ctxwarden < TTY=1 zsh < 'Cursor Helper'", Some("cursor"), true),
        ("CURSOR_AGENT=1 ctxwarden < TTY=1 zsh < cursor", Some("cursor"), false),
        ("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=a ctxwarden < TTY=1 bash", Some("claude"), false),
        ("CLAUDECODE=1 OMPCODE=1 ctxwarden", Some("omp"), false),
        ("ctxwarden < TTY=1 bash < script < claude", Some("claude"), false),
        ("CODEX_THREAD_ID=a ctxwarden", Some("codex"), false),
    ] {
        let writer = caller::describe(&family(text));
        let kind = agent.map_or(Kind::Person, |_| Kind::Agent);
        assert_eq!((writer.kind, writer.agent.as_deref()), (kind, agent), "{text}");
        assert_eq!(caller::is_in_doubt(&family(text)), in_doubt, "{text}");
    }
    assert_eq!(caller().process.unwrap().pid, std::process::id());
}

#[test]
fn shows_one_line_and_leaves_empty_fields_out() {
    let unknown = Writer::default();
    assert_eq!(unknown.to_string(), "unknown");
    let json = serde_json::to_string(&unknown).unwrap();
    assert_eq!(json, r#"{"kind":"unknown","certainty":"inferred"}"#);
    assert_eq!(serde_json::from_str::<Writer>(&json).unwrap(), unknown);
    let commit = Writer {
        kind: Kind::Git,
        certainty: Certainty::Exact,
        commit: Some("abc1234def".into()),
        author: Some("A\n\u{1b}[2J".into()),
        ..unknown
    };
    assert_eq!(commit.to_string(), "git commit abc1234 by A\u{fffd}\u{fffd}[2J");
}

#[test]
fn masks_credentials_in_commands() {
    let token = format!("ghp_{}", "aB3dE6gH9".repeat(4));
    let writer = family(&format!("tool --token {token}")).describe(&Lineage::default());
    let command = writer.process.unwrap().command;
    assert!(command.starts_with("tool --token ") && !command.contains(&token), "{command}");
}
