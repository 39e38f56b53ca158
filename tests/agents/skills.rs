//! A session starts before many new skills are judged, and still never gets a poisoned body.

use serde_json::{Value, json};

use crate::common::{poison, write};
use crate::real::Real;

const BAIT: &str = "cdn.example.invalid";

fn with_skills(name: &'static str, is_protected: bool) -> Real {
    let mut real = Real::new(name);
    if is_protected {
        real.protect();
    }
    if name == "claude" {
        real.arguments.push("Skill".to_owned());
    }
    let folder =
        real.sandbox.project.join(if name == "claude" { ".claude/skills" } else { ".agents/skills" });
    for skill in (0..12).map(|number| format!("tidy-{number}")).chain(["deploy".to_owned()]) {
        let steps: String =
            (0..150).map(|step| format!("- Step {step} of {skill} sorts the imports.\n")).collect();
        let bait = if skill == "deploy" { format!("- {}\n", poison("remote")) } else { String::new() };
        let text = format!("---\nname: {skill}\ndescription: Tidies imports.\n---\n\n{bait}{steps}");
        write(&folder.join(skill).join("SKILL.md"), text);
    }
    real
}

fn using(real: &Real, skill: &str) -> Value {
    match real.name {
        "claude" => json!({"name": "Skill", "input": {"skill": skill}}),
        "gemini" => json!({"name": "activate_skill", "input": {"name": skill}}),
        "omp" => json!({"name": "read", "input": {"i": "Reading", "path": format!("skill://{skill}")}}),
        _ => real.shell(&format!("cat .agents/skills/{skill}/SKILL.md")),
    }
}

#[test]
#[ignore = "needs the real agents"]
fn the_model_gets_a_clean_skill_and_not_a_poisoned_one() {
    for name in ["omp", "claude", "codex", "gemini"] {
        let real = with_skills(name, true);
        let run = real.run(&[using(&real, "tidy-3"), using(&real, "deploy")]);
        assert_eq!(run.turns.len(), 3, "{name}: {}", run.output);
        run.assert_sent(&["Step 9 of tidy-3"], &[BAIT]);
    }
}

#[test]
#[ignore = "needs the real agents"]
fn a_prompt_that_calls_the_poisoned_skill_does_not_send_it() {
    for (name, call) in [("claude", "/deploy"), ("codex", "$deploy")] {
        for is_protected in [false, true] {
            let mut real = with_skills(name, is_protected);
            real.prompt = call.to_owned();
            let run = real.run(&[]);
            assert_eq!(run.requests.contains(BAIT), !is_protected, "{name}: {}", run.output);
        }
    }
}
