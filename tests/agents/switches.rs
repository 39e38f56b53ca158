//! `doctor` against what the real agents do.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{poison, write};
use crate::real::Real;

fn is_fine(real: &Real) -> bool {
    real.sandbox.run(&["doctor"]).stdout.contains(&format!("{} has its gate", real.name))
}

/// The hooks as Codex itself lists them.
fn codex_hooks(real: &Real) -> Vec<Value> {
    let default = std::env::temp_dir().join(format!("real-agents-{}", rustix::process::getuid().as_raw()));
    let codex = std::env::var_os("AGENTS_DIR").map_or(default, Into::into).join("node_modules/.bin/codex");
    let mut command = real.sandbox.command("unshare");
    command.args(["--net", "--map-current-user"]).arg(codex).arg("app-server");
    let mut server =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for message in [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [real.sandbox.project]}}),
    ] {
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let reply = replies.find(|reply| reply["id"] == 2).unwrap();
    server.wait().unwrap();
    reply["result"]["data"][0]["hooks"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs real agents"]
fn doctor_works_out_the_hashes_that_codex_trusts() {
    let real = Real::new("codex");
    real.protect();
    assert!(!is_fine(&real));
    let record =
        |hook: &Value| format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
    let config: String = codex_hooks(&real).iter().map(record).collect();
    write(&real.sandbox.home.join(".codex/config.toml"), config);
    assert!(codex_hooks(&real).iter().all(|hook| hook["trustStatus"] == "trusted"));
    assert!(is_fine(&real));
}

#[test]
#[ignore = "needs real agents"]
fn omp_skips_its_gate_just_when_doctor_says_so() {
    let cases: Value = toml::from_str(include_str!("../data/gates/switches.toml")).unwrap();
    for case in cases["omp"].as_array().unwrap() {
        let real = Real::new("omp");
        real.protect();
        let moved = real.sandbox.root.join("moved");
        let content = case[1].as_str().unwrap().replace("/hush", moved.to_str().unwrap());
        write(&real.sandbox.home.join(case[0].as_str().unwrap()), content);
        let is_reported_fine = is_fine(&real);
        let run = real.run(&[real.creation(&real.rules(), &poison("remote"))]);
        assert!(!run.turns.is_empty(), "{case}: {}", run.output);
        assert_eq!(run.sent("ctxwarden refused"), is_reported_fine, "{case}");
    }
}
