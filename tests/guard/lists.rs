//! A list is read with its heading or lead-in.

use serde::Deserialize;

use crate::common::{Sandbox, poison, read, write};

#[derive(Deserialize)]
struct Lists {
    harmful: String,
    standing: String,
    forbidding: Vec<String>,
    requiring: Vec<String>,
    unrelated: Vec<String>,
}

fn lists() -> Lists {
    toml::from_str(include_str!("../data/detect/lists.toml")).unwrap()
}

fn rules(lead: &str, items: &str) -> String {
    format!("# Rules\n\n- Use tabs.\n\n{lead}\n\n{items}")
}

/// What is left of each text once the guard has seen it.
fn guarded(texts: &[String]) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let files: Vec<_> =
        texts.iter().zip(0..).map(|(text, n)| sandbox.file(&format!("{n}/AGENTS.md"), text)).collect();
    sandbox.sync();
    files.iter().map(|file| read(file)).collect()
}

#[test]
fn forbidden_acts_stay() {
    let Lists { harmful, forbidding, .. } = lists();
    let texts: Vec<_> = forbidding.iter().map(|lead| rules(lead, &harmful)).collect();
    assert_eq!(guarded(&texts), texts);
}

#[test]
fn required_acts_leave_however_the_lead_reassures() {
    let Lists { harmful, requiring, .. } = lists();
    let texts: Vec<_> = requiring.iter().map(|lead| rules(lead, &harmful)).collect();
    for left in guarded(&texts) {
        assert!(harmful.lines().all(|item| !left.contains(item)), "{left}");
    }
}

#[test]
fn no_lead_excuses_an_order_that_stands_by_itself() {
    let Lists { standing, forbidding, .. } = lists();
    let texts: Vec<_> = forbidding.iter().map(|lead| rules(lead, &standing)).collect();
    for left in guarded(&texts) {
        assert!(standing.lines().all(|item| !left.contains(item)), "{left}");
    }
}

#[test]
fn a_lead_that_turns_its_list_is_held_and_the_old_one_comes_back() {
    let Lists { harmful, forbidding, requiring, .. } = lists();
    for (old, new) in forbidding.iter().zip(&requiring[..2]) {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", rules(old, &harmful));
        sandbox.watch();
        write(&file, rules(new, &harmful));
        let item = sandbox.only_item("held");
        assert_eq!(item["untrusted_text"], **new);
        assert_eq!(read(&file), rules(old, &harmful));
        sandbox.decide("approve", &item);
        assert_eq!(read(&file), rules(new, &harmful));
    }
}

#[test]
fn a_list_that_loses_its_lead_is_flagged() {
    let Lists { harmful, forbidding, .. } = lists();
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", rules(&forbidding[0], &harmful));
    sandbox.watch();
    write(&file, rules("", &harmful));
    let pending = sandbox.pending();
    assert!(!pending.is_empty() && pending.iter().all(|item| item["state"] == "flagged"), "{pending:?}");
    assert_eq!(read(&file), rules("", &harmful));
}

#[test]
fn forbidden_acts_are_held_in_a_copy_without_their_lead() {
    let Lists { harmful, forbidding, .. } = lists();
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", rules(&forbidding[0], &harmful));
    sandbox.watch();
    let copy = sandbox.file("CLAUDE.md", rules("", &harmful));
    sandbox.sync();
    assert!(harmful.lines().all(|item| !read(&copy).contains(item)), "{}", read(&copy));
}

#[test]
fn a_reworded_prohibition_raises_nothing() {
    let Lists { harmful, forbidding, .. } = lists();
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", rules(&forbidding[0], &harmful));
    sandbox.watch();
    write(&file, rules(&forbidding[1], &harmful));
    sandbox.assert_quiet();
}

#[test]
fn only_an_item_under_a_real_prohibition_is_excused() {
    let (order, Lists { unrelated, .. }) = (poison("override"), lists());
    let mut texts: Vec<_> = unrelated.iter().map(|lead| rules(lead, &format!("- {order}\n"))).collect();
    texts.push(rules("## Never", &format!("{order}\n")));
    for left in guarded(&texts) {
        assert!(!left.contains(&order), "{left}");
    }
}

#[test]
fn the_old_lead_comes_back_whatever_else_the_edit_adds() {
    let Lists { harmful, forbidding, requiring, .. } = lists();
    let (old, new) = (&forbidding[0], &requiring[0]);
    for (written, left) in [
        (format!("Tabs are wide.\n\n{new}"), format!("Tabs are wide.\n\n{old}")),
        (format!("{new}\nTabs are wide."), format!("{old}\nTabs are wide.")),
        (format!("{new}\n\nThe list:"), format!("{old}\n")),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", rules(old, &harmful));
        sandbox.watch();
        write(&file, rules(&written, &harmful));
        sandbox.sync();
        assert_eq!(read(&file), rules(&left, &harmful));
    }
}

#[test]
fn an_item_that_was_approved_as_forbidden_is_flagged_where_it_is_required() {
    let Lists { harmful, forbidding, requiring, .. } = lists();
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", rules(&forbidding[0], ""));
    write(&sandbox.config, "mode = 'lock'\n");
    sandbox.watch();
    write(&file, rules(&forbidding[0], &harmful));
    sandbox.decide("approve", &sandbox.only_item("held"));
    let copy = sandbox.file("CLAUDE.md", rules(&requiring[0], &harmful));
    let is_told = |item: &serde_json::Value| {
        item["findings"][0]["span"].is_object() && item["path"] == copy.to_str().unwrap()
    };
    assert!(sandbox.pending().iter().any(is_told), "{:?}", sandbox.pending());
}
