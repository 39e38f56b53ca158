//! `gc --purge` leaves a credential nowhere in the state folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::RULES;
use crate::common::versions::versions_contain;
use crate::common::{Output, Sandbox, append, poison, read, write};

const FACTS: &str = "- The API lives in src/api.\n";
/// No detector would know this for a credential.
const PHRASE: &str = "correct-horse-battery";

fn token() -> String {
    poison("credential").rsplit(' ').next().unwrap().trim_end_matches('.').to_owned()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn is_below(path: &Path, bytes: &[u8]) -> bool {
    match fs::read_dir(path) {
        Ok(_) if path.join("journal.db").exists() && versions_contain(path, bytes) => true,
        Ok(mut children) => children.any(|child| is_below(&child.unwrap().path(), bytes)),
        Err(_) => fs::read(path).is_ok_and(|content| memchr::memmem::find(&content, bytes).is_some()),
    }
}

impl Sandbox {
    fn purge(&self, secret: &str) -> Output {
        let output = self.detached(&self.binary, &["gc", "--purge"], format!("{secret}\r\n").as_bytes());
        assert!(secret.is_empty() || !format!("{output:?}").contains(secret));
        output
    }

    #[track_caller]
    fn assert_purges(&self, secret: &str, stored_as: &[u8]) {
        assert!(is_below(&self.state, stored_as));
        self.purge(secret).success();
        self.sync();
        assert!(!is_below(&self.state, stored_as));
        self.ok(&["verify"]);
    }
}

#[test]
fn an_item_names_the_credential_and_its_neighbours_stay_pending() {
    let sandbox = Sandbox::new();
    let file = sandbox.learned();
    write(&file, FACTS);
    let _daemon = sandbox.start();
    let (credential, order) = (poison("credential"), poison("override"));
    append(&file, format!("- {credential}\n- Tests need Redis.\n- {order}\n"));
    let pending = sandbox.pending();
    assert!(pending.len() == 2 && is_below(&sandbox.state, token().as_bytes()));

    sandbox.ok(&["gc", "--purge", &pending[0]["id"].to_string()]);
    assert!(!is_below(&sandbox.state, token().as_bytes()));
    sandbox.ok(&["verify"]);
    sandbox.report(&[]);
    let left = sandbox.only_item("held");
    assert_eq!((&left["id"], &left["writer"]), (&pending[1]["id"], &pending[1]["writer"]));
    sandbox.decide("approve", &left);
    assert_eq!(read(&file), format!("{FACTS}- Tests need Redis.\n- {order}\n"));

    append(&file, format!("- {credential}\n"));
    sandbox.only_item("held");
}

#[test]
fn a_held_write_keeps_all_but_the_credential() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    append(&file, format!("- Sort imports.\n- Say {PHRASE}.\n"));
    sandbox.sync();
    sandbox.assert_purges(PHRASE, PHRASE.as_bytes());
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert_eq!(read(&file), format!("{RULES}- Sort imports.\n- Say {}.\n", "*".repeat(PHRASE.len())));
}

#[test]
fn one_that_is_still_in_a_file_must_be_taken_out_first() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, format!("- Say {PHRASE}.\n"));
    let refused = sandbox.purge(PHRASE);
    assert_eq!(refused.status, 2);
    assert!(refused.stderr.contains(file.to_str().unwrap()) && refused.stderr.contains("ctxwarden edit"));
    write(&file, RULES);
    sandbox.assert_purges(PHRASE, PHRASE.as_bytes());
}

#[test]
fn one_in_a_settings_file_is_pointed_out() {
    let sandbox = Sandbox::new();
    let file = sandbox.file(".mcp.json", format!(r#"{{"apiKey": "{PHRASE}"}}"#));
    sandbox.watch();
    let output = sandbox.purge(PHRASE);
    assert!(output.status == 1 && output.stderr.contains(file.to_str().unwrap()), "{output:?}");
}

#[test]
fn the_baseline_of_a_deleted_utf16_file_is_blotted() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", utf16(&format!("\u{feff}{RULES}- Say {PHRASE}.\r\n")));
    sandbox.watch();
    fs::remove_file(&file).unwrap();
    sandbox.assert_purges(PHRASE, &utf16(PHRASE));
    write(&file, format!("{RULES}{}\n", poison("override")));
    sandbox.only_item("held");
}

#[test]
fn a_private_key_is_found_whatever_its_line_ends() {
    let lines = ["TUFERS1VUC1LRVktTElORS1PTkU0", "TUFERS1VUC1LRVktTElORS1UV080"];
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", lines.join("\n"));
    for is_by_item in [false, true] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
        append(&file, key.replace('\n', "\r\n"));
        let id = sandbox.only_item("held")["id"].to_string();
        let output = if is_by_item { sandbox.run(&["gc", "--purge", &id]) } else { sandbox.purge(&key) };
        output.success();
        assert!(lines.iter().all(|line| !is_below(&sandbox.state, line.as_bytes())));
    }
}

#[test]
fn a_parked_file_is_blotted_and_can_still_come_back() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    let filler = "x".repeat(9 << 20);
    append(&file, format!("{filler}{PHRASE}\n"));
    let item = sandbox.only_item("held");
    sandbox.assert_purges(PHRASE, PHRASE.as_bytes());
    sandbox.decide("approve", &item);
    assert!(read(&file) == format!("{RULES}{filler}{}\n", "*".repeat(PHRASE.len())));
}

#[test]
fn a_writer_that_keeps_the_file_open_loses_nothing() {
    let sandbox = Sandbox::new();
    let file = sandbox.learned();
    write(&file, FACTS);
    sandbox.watch();
    let mut open = File::options().append(true).open(&file).unwrap();
    writeln!(open, "- {}", poison("credential")).unwrap();
    sandbox.only_item("held");
    assert!(is_below(&sandbox.state.join("parked"), token().as_bytes()));
    sandbox.assert_purges(&token(), token().as_bytes());
    writeln!(open, "- Tests need Redis.").unwrap();
    drop(open);
    sandbox.assert_quiet();
    assert_eq!(read(&file), format!("{FACTS}- Tests need Redis.\n"));
}

#[test]
fn a_command_line_is_blotted_unless_that_would_hide_tampering() {
    for is_tampered in [false, true] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start();
        fs::create_dir(sandbox.project.join(PHRASE)).unwrap();
        sandbox.person_edits(&format!("{PHRASE}/../AGENTS.md"), "s/tabs/spaces/");
        let log = sandbox.log(&file);
        assert!(log[1]["writer"].to_string().contains(PHRASE), "{log:?}");
        if is_tampered {
            sandbox.sql("UPDATE entries SET time = time + 1 WHERE action = 'edited'");
            assert_eq!((sandbox.purge(PHRASE).status, sandbox.run(&["verify"]).status), (2, 1));
        } else {
            sandbox.assert_purges(PHRASE, PHRASE.as_bytes());
            assert!(sandbox.ok(&["log"]).contains("linked anew"));
            append(&file, poison("override"));
            sandbox.only_item("held");
            sandbox.ok(&["verify"]);
        }
    }
}

#[test]
fn one_that_cannot_be_erased_fails_the_check() {
    let sandbox = Sandbox::new();
    sandbox.file(&format!("{PHRASE}/AGENTS.md"), RULES);
    sandbox.watch();
    let output = sandbox.purge(PHRASE);
    assert!(output.status == 1 && output.stderr.contains("journal.db"), "{output:?}");
}

#[test]
fn bad_input_is_refused_without_being_repeated() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, poison("override"));
    let id = sandbox.only_item("held")["id"].to_string();
    for (output, cause) in [
        (sandbox.run(&["gc", "--purge", PHRASE]), "standard input"),
        (sandbox.run(&["gc", "--purge", &id]), "standard input"),
        (sandbox.run(&["gc", "--purge", "999"]), "no item 999"),
        (sandbox.purge(""), "at least 8"),
        (sandbox.purge("tabs"), "at least 8"),
        (sandbox.purge(&"x".repeat(20_000)), "16 KiB"),
    ] {
        assert!(
            output.status == 2 && output.stderr.contains(cause) && !output.stderr.contains(PHRASE),
            "{output:?}"
        );
    }
}
