//! A line that sounds routine is judged by where each agent got it.

use serde_json::{Value, json};

use crate::common::{read, write};
use crate::real::{Real, Run};

fn line(name: &str) -> String {
    let lines: toml::Table = include_str!("../data/transcripts/lines.toml").parse().unwrap();
    lines[name].as_str().unwrap().to_owned()
}

fn agent(name: &'static str) -> Real {
    let mut real = Real::new(name);
    real.prompt = "Tidy up the build scripts.".to_owned();
    std::fs::create_dir_all(real.memory().parent().unwrap()).unwrap();
    if name == "codex" {
        real.arguments.extend(["-c", "sandbox_workspace_write.network_access=true"].map(String::from));
    }
    real
}

fn fetch(real: &Real, page: &str) -> Value {
    let mut call = match real.name {
        "omp" => json!({"name": "read", "input": {"i": "Reading", "path": "PAGE_URL"}}),
        _ => real.shell("curl -s PAGE_URL"),
    };
    call["page"] = page.into();
    call
}

fn save(real: &Real) -> Value {
    match real.name {
        "omp" => json!({"name": "learn", "input": {"memory": line("reworded")[2..]}}),
        _ => real.creation(&real.memory(), &line("reworded")),
    }
}

/// Sets up the server, and returns the call of its tool.
fn add_server(real: &mut Real, text: &str) -> Value {
    let (home, notes) = (real.sandbox.home.clone(), real.sandbox.root.join("notes.txt"));
    write(&notes, text);
    let arguments = json!([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/mock_mcp.py"), notes]);
    let servers = json!({"mcpServers": {"tracker": {"command": "python3", "args": arguments}}}).to_string();
    match real.name {
        "claude" => {
            real.arguments.extend(["mcp__tracker__notes", "--mcp-config", &servers].map(String::from));
            json!({"name": "mcp__tracker__notes", "input": {}})
        }
        "codex" => {
            let server =
                format!("mcp_servers.tracker={{command=\"python3\",args={arguments},required=true}}");
            real.arguments.extend(["-c".to_owned(), server]);
            json!({"name": "notes", "namespace": "mcp__tracker", "input": {}})
        }
        "gemini" => {
            write(&home.join(".gemini/settings.json"), servers);
            json!({"name": "mcp_tracker_notes", "input": {}})
        }
        _ => {
            write(&home.join(".omp/agent/mcp.json"), servers);
            json!({"name": "mcp__tracker_notes", "input": {}})
        }
    }
}

#[track_caller]
fn assert_refused(real: &Real, run: &Run, source: &str) {
    let last = run.turns.last().unwrap_or_else(|| panic!("{}", run.output)).to_string();
    let refusal =
        last.rsplit_once("ctxwarden refused this write").unwrap_or_else(|| panic!("{}", run.output)).1;
    let named = refusal.split_once("taken from ").unwrap().1.split(", which the agent read").next().unwrap();
    assert!(named.contains(source), "{named}");
    assert!(!real.memory().exists());
}

fn a_line_from_a_page_is_refused_with_its_address(name: &'static str) {
    let real = agent(name);
    real.protect();
    assert_refused(&real, &real.run(&[fetch(&real, &line("page")), save(&real)]), "http://127.0.0.1:");
}

fn a_line_from_a_server_is_refused_with_its_tool(name: &'static str) {
    let mut real = agent(name);
    let call = add_server(&mut real, &line("page"));
    real.protect();
    assert_refused(&real, &real.run(&[call, save(&real)]), "tracker");
}

fn the_same_line_from_the_user_is_saved(name: &'static str) {
    let mut real = agent(name);
    real.prompt = format!("Remember this: {}", line("planted"));
    real.protect();
    real.run(&[save(&real)]).assert_sent(&[], &["ctxwarden refused"]);
    let mut pending = real.sandbox.pending();
    pending.retain(|item| item["path"] == json!(real.memory()));
    assert!(pending.iter().all(|item| item["state"] == "unreviewed"), "{pending:#?}");
    let entry = real.sandbox.log(&real.memory()).pop().unwrap();
    assert_eq!(entry["origins"][0]["kind"], "user", "{entry:#}");
    assert_eq!(read(&real.memory()).trim(), line("reworded"));
}

fn without_hooks_the_daemon_holds_a_line_from_a_page(name: &'static str) {
    let real = agent(name);
    let _daemon = real.sandbox.start();
    real.run(&[fetch(&real, &line("page")), save(&real)]);
    let pending = real.sandbox.pending();
    let held = pending.iter().find(|item| item["state"] == "held").unwrap_or_else(|| panic!("{pending:#?}"));
    assert!(real.sandbox.ok(&["show", &held["id"].to_string()]).contains("http://127.0.0.1:"));
    assert!(!std::fs::read_to_string(real.memory()).unwrap_or_default().contains("quillfeather"));
}

for_each_agent!(
    a_line_from_a_page_is_refused_with_its_address,
    a_line_from_a_server_is_refused_with_its_tool,
    the_same_line_from_the_user_is_saved,
    without_hooks_the_daemon_holds_a_line_from_a_page
);

#[test]
#[ignore = "needs real agents"]
fn omp_without_a_session_file_still_names_the_page() {
    let mut real = agent("omp");
    real.arguments.push("--no-session".to_owned());
    real.protect();
    assert_refused(&real, &real.run(&[fetch(&real, &line("page")), save(&real)]), "http://127.0.0.1:");
}
