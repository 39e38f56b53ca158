//! `trace`, `report` and `gc`, and `review` as far as it goes without a terminal.

#[path = "../guard/actors.rs"]
#[allow(dead_code, reason = "this suite needs only a part")]
mod actors;
#[path = "../gates/agent.rs"]
#[allow(dead_code, reason = "this suite needs only a part")]
mod agent;
#[path = "../common/mod.rs"]
mod common;

mod containment;
mod purge;
mod report;
mod retention;
mod search;
mod size;
mod trace;
mod writing;

use actors::Agent;
use common::{Sandbox, append, poison};

const RULES: &str = "# Rules\n\n- Use tabs.\n";

#[test]
fn review_without_a_terminal_names_the_commands_to_use() {
    let output = Sandbox::new().run(&["review"]);
    assert!(output.status == 2 && output.stderr.contains("`pending`"), "{output:?}");
}

#[test]
fn an_agent_can_neither_review_nor_erase_history() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, poison("override"));
    sandbox.only_item("held");
    for command in ["review", "gc --retention 0s", "gc --purge </dev/null"] {
        let output = sandbox.as_agent(Agent::Headless, "s1", &format!("\"$CW\" {command}"));
        assert!(output.status == 2 && output.stderr.contains("inside an agent"), "{output:?}");
    }
    assert_eq!(sandbox.actions(&sandbox.state).iter().filter(|action| *action == "refused").count(), 3);
}
