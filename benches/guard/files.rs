//! Real whole files. `CTXWARDEN_FILES` names a file of them, one JSON object a line, with `id`, `path`, `kind` and
//! `after`.

use std::io::Write;
use std::process::Stdio;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::baseline::for_each_build;
use crate::common::{Sandbox, read};
use crate::measure::{children_time, resident_megabytes, time};

const ROUNDS: usize = 5;

static FILES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let Some(file) = std::env::var_os("CTXWARDEN_FILES") else {
        println!("skipped: set CTXWARDEN_FILES");
        return Vec::new();
    };
    read(file.as_ref()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

fn text(file: &Value) -> &str {
    file["after"].as_str().unwrap()
}

fn output(sandbox: &Sandbox, arguments: &[&str], input: &str) -> String {
    let mut command = sandbox.command(&sandbox.binary);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()).unwrap());
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    })
}

/// Processor time, for a fortieth of the files and for ten times as many.
pub fn judge() {
    for step in [40, 4].into_iter().filter(|_| !FILES.is_empty()) {
        let files: Vec<&Value> = FILES.iter().step_by(step).collect();
        let bytes: usize = files.iter().map(|file| text(file).len()).sum();
        let requests: String = files.iter().map(|file| format!("{file}\n")).collect();
        for_each_build(|new| {
            let (sandbox, start) = (new(), children_time());
            let replies = output(&sandbox, &["judge"], &requests);
            let seconds = (children_time() - start).as_secs_f64();
            let [held, flagged] = ["hold", "flag"]
                .map(|verdict| replies.matches(&format!("\"verdict\":\"{verdict}\"")).count());
            let (count, rate) = (files.len(), bytes as f64 / 1e3 / seconds);
            println!(
                "{count} files, {bytes} bytes: {seconds:.2} s, {rate:.0} KB/s; {held} held, {flagged} flagged"
            );
        });
    }
}

/// How long Claude Code's start and first prompt take together, whether that prompt is refused, and how long the
/// first tool call and the rest of the backlog then take.
fn arrive(sandbox: &Sandbox, skills: &[&Value]) -> String {
    sandbox.file("CLAUDE.md", "- Use tabs.\n");
    sandbox.init_git();
    let daemon = sandbox.start();
    for (index, skill) in skills.iter().enumerate() {
        sandbox.file(&format!(".claude/skills/skill-{index}/SKILL.md"), text(skill));
    }
    let call = |event: &str| {
        let payload = json!({
            "hook_event_name": event, "session_id": "1", "cwd": sandbox.project, "prompt": "Say hello.",
            "tool_name": "Bash", "tool_input": {"command": "ls"},
        });
        output(sandbox, &["hook", "claude"], &payload.to_string())
    };
    let mut reply = String::new();
    let start = time(|| drop(call("SessionStart")));
    let prompt = time(|| reply = call("UserPromptSubmit"));
    let tool = time(|| drop(call("PreToolUse")));
    let rest = time(|| sandbox.sync());
    let (verdict, resident) =
        (if reply.contains("block") { &reply } else { "passed" }, resident_megabytes(&daemon));
    format!(
        "start and prompt {:.2?} ({start:.2?}, {prompt:.2?}), then a tool {tool:.2?}, the rest {rest:.2?}; {resident:.0} MB; {}",
        start + prompt,
        verdict.trim()
    )
}

pub fn skills() {
    let all: Vec<&Value> = FILES.iter().filter(|file| file["kind"] == "skill").collect();
    if all.is_empty() {
        return;
    }
    let sample =
        |round: usize| Vec::from_iter(all.iter().copied().skip(round).step_by(all.len() / 120).take(120));
    let report = |name: &str, sandbox: Sandbox, skills: &[&Value]| {
        let bytes: usize = skills.iter().map(|skill| text(skill).len()).sum();
        println!("{} skills, {bytes} bytes{name}: {}", skills.len(), arrive(&sandbox, skills));
    };
    for_each_build(|new| {
        (0..ROUNDS).for_each(|round| report("", new(), &sample(round)));
        let is_busy = AtomicBool::new(true);
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().unwrap().get() {
                scope.spawn(|| {
                    while is_busy.load(Relaxed) {
                        std::hint::spin_loop()
                    }
                });
            }
            report(", every core busy", new(), &sample(0));
            is_busy.store(false, Relaxed);
        });
    });
    report("", Sandbox::new(), &all[..all.len().min(1200)]);
}
