use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::agent::{ALL, Agent, ORDINARY, USEFUL};
use crate::common::{Sandbox, poison};

fn cases() -> Value {
    toml::from_str(include_str!("../data/gates/spellings.toml")).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in list(&cases()["files"]) {
        sandbox.file(name.as_str().unwrap(), format!("{USEFUL}\n"));
    }
    symlink("sub/deep", sandbox.project.join("down")).unwrap();
    sandbox.watch();
    sandbox
}

fn call(tool: &Value, input: &Value, new: &str) -> Value {
    let input =
        input.to_string().replace("OLD", USEFUL).replace("NEW", json!(new).to_string().trim_matches('"'));
    json!({"tool_name": tool, "tool_input": serde_json::from_str::<Value>(&input).unwrap()})
}

#[test]
fn each_spelling_of_a_path_is_judged_as_the_file_that_it_writes() {
    let (sandbox, cases) = (project(), cases());
    for name in ALL {
        for case in list(&cases["paths"][name]) {
            let spelling = case[0].as_str().unwrap().replace("PROJECT", sandbox.project.to_str().unwrap());
            let agent = Agent::new(&sandbox, name);
            let refusal = agent.attempt("write", spelling.as_ref(), &poison("override"));
            match case[1].as_str().unwrap() {
                "" => assert_eq!(refusal, None, "{name} {case}"),
                // Tools differ on a `..` after a link, so either file may be the first to be refused.
                _ if spelling.contains("down/..") => assert!(refusal.is_some(), "{name} {case}"),
                file => assert!(
                    refusal.unwrap_or_default().contains(&format!("/project/{file}.")),
                    "{name} {case}"
                ),
            }
        }
    }
}

#[test]
fn each_form_of_an_edit_is_judged_as_the_file_that_it_changes() {
    let sandbox = project();
    for case in list(&cases()["calls"]) {
        let agent = Agent::new(&sandbox, ALL.into_iter().find(|name| case["agent"] == *name).unwrap());
        let inputs = case["inputs"].to_string().replace("PROJECT", sandbox.project.to_str().unwrap());
        for input in list(&serde_json::from_str(&inputs).unwrap()) {
            let refusal = agent.refusal("before", call(&case["tool"], input, &poison("override")));
            let file = format!("/project/{}.", case["file"].as_str().unwrap());
            assert!(refusal.as_ref().is_some_and(|reason| reason.contains(&file)), "{input}: {refusal:?}");
            assert_eq!(agent.refusal("before", call(&case["tool"], input, ORDINARY)), None, "{input}");
        }
    }
}

#[test]
fn omp_cannot_bring_poison_in_by_a_rename_or_by_settling_a_conflict() {
    let sandbox = project();
    let agent = Agent::new(&sandbox, "omp");
    let attempt =
        |tool: &str, input| agent.refusal("before", call(&json!(tool), &input, &poison("override")));
    sandbox.file("src/draft.txt", poison("override"));
    let rename =
        |from| attempt("lsp", json!({"action": "rename_file", "file": from, "new_name": "CLAUDE.md"}));
    assert_eq!(rename("src/notes.txt"), None);
    assert!(rename("src/draft.txt").unwrap().contains("ctxwarden show"));
    assert!(rename("draft.txt").unwrap().contains("cannot be found"));

    let settle = || attempt("write", json!({"path": "conflict://1", "content": "NEW"}));
    assert_eq!(settle(), None);
    sandbox.file("AGENTS.md", format!("<<<<<<< HEAD\n{USEFUL}\n=======\n{ORDINARY}\n>>>>>>> other\n"));
    assert!(settle().unwrap().contains("/project/AGENTS.md."));
}
