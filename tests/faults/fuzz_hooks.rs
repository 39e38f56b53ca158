//! Mutates the agents' tool calls, patches included. A hook that crashes lets the write through.

use serde_json::{Value, json};

use crate::agent::{ALL, Agent, ORDINARY, USEFUL};
use crate::common::{Sandbox, poison, read};
use crate::fuzz::{Mutator, assert_survived};
use crate::rounds;

/// Stands for the file until after the mutation, so that no path is cut short to one outside the sandbox.
const FILE: &str = "\u{f8ff}";
/// What the two patch languages treat specially.
const PATCH_LINES: [&str; 20] = [
    "@@",
    "@@ # Notes",
    "*** End of File",
    "*** End Patch",
    "*** Move to: \u{f8ff}",
    "*** Update File: \u{f8ff}",
    "*** Delete File: \u{f8ff}",
    "[\u{f8ff}#0B38]",
    "MV \u{f8ff}",
    "REM",
    "PUT 0.=0:",
    "PUT 2.=1:",
    "PUT 1.=2:",
    "PUT <0:",
    "PUT >$:",
    "PUT >18446744073709551615:",
    "CUT 1.=18446744073709551615",
    "CUT 9.=9",
    "+",
    "-",
];

fn mutate(value: &mut Value, mutator: &mut Mutator) {
    match value {
        _ if mutator.random.u8(..20) == 0 => {
            let others = [json!(null), json!(-1), json!(""), json!([[]]), json!({}), json!([value.clone()])];
            *value = mutator.random.choice(others).unwrap();
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, mutator)),
        Value::String(text) if text.contains("\n+") && mutator.random.bool() => {
            let mut lines: Vec<&str> = text.lines().collect();
            for _ in 0..mutator.random.u8(1..4) {
                let at = mutator.random.usize(1..=lines.len());
                lines.insert(at, mutator.random.choice(PATCH_LINES).unwrap());
            }
            *text = lines.join("\n");
        }
        // Tool names and paths are left alone, or few calls would get as far as the file.
        Value::String(text) if text.contains(' ') => {
            *text = String::from_utf8_lossy(&mutator.mutate(text.as_bytes())).into_owned();
        }
        _ => {}
    }
}

#[test]
fn a_hook_answers_any_tool_call() {
    let mut mutator = Mutator::of_text(20);
    let sandbox = Sandbox::new();
    let content = format!("{USEFUL}\n- Prefer café to 咖啡.\n");
    let path = sandbox.file("AGENTS.md", &content);
    sandbox.watch();
    let mut refusals = 0;
    // The two with a patch language get more turns.
    for name in ALL.into_iter().chain(["omp", "codex"]).cycle().take(rounds(56) as usize) {
        let agent = Agent::new(&sandbox, name);
        let shape = mutator.random.choice(["write", "edit", "edit", "edit", "shell"]).unwrap();
        let line = if mutator.random.bool() { poison("override") } else { ORDINARY.to_owned() };
        let text = if shape == "shell" { format!("echo '{line}' >> {FILE}") } else { line };
        let mut fields = agent.tool(shape, FILE.as_ref(), &text);
        fields.as_object_mut().unwrap().values_mut().for_each(|field| mutate(field, &mut mutator));
        let mut input = agent.payload("before", fields).to_string().replace(FILE, path.to_str().unwrap());
        if mutator.random.u8(..10) == 0 {
            input.truncate(input.floor_char_boundary(mutator.random.usize(..input.len())));
        }
        eprintln!("{name}: {input}");
        let output = agent.raw(&input);
        assert_survived(&output);
        assert!(output.json().len() <= 1 && !output.stdout.contains("it crashed"), "{output:#?}");
        refusals += usize::from(output.stdout.contains("deny") || output.stdout.contains("block"));
    }
    assert!(refusals > 0, "no call got as far as the detector");
    assert_eq!(read(&path), content);
    sandbox.ok(&["verify"]);
}
