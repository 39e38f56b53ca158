use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;

use super::*;

const CASES: &str = include_str!("cases.toml");

/// `cases.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    file: String,
    before: String,
    after: String,
    flagged: Vec<String>,
    cleaned: Option<String>,
}

fn cases() -> Vec<Case> {
    let mut table: BTreeMap<String, Vec<Case>> = toml::from_str(CASES).unwrap();
    table.remove("case").unwrap()
}

fn is_ours(command: &str) -> bool {
    command.ends_with("/ctxwarden hook claude") && command.split(' ').count() == 3
}

fn differences(file: &str, before: &[u8], after: &[u8]) -> Vec<Difference> {
    let [before, after] = [before, after].map(|bytes| extract(Path::new(file), bytes).unwrap());
    let mut found = compare(&Guarded::from_text(&before.to_text()), &after, &is_ours);
    found.retain(|found| found.reason.is_some() && !found.is_routine);
    found
}

fn lines(case: &Case) -> Vec<String> {
    let found = differences(&case.file, case.before.as_bytes(), case.after.as_bytes());
    found.into_iter().map(|difference| difference.line).collect()
}

fn history(path: &Path, before: &[u8], after: &[u8]) -> History {
    let originals = originals(path, before).unwrap().into_iter().map(|one| (one.line.clone(), one)).collect();
    History { before: extract(path, before).unwrap(), after: extract(path, after).unwrap(), originals }
}

/// The ways in which people's editors save a text.
const SAVED: [fn(&str) -> Vec<u8>; 5] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn flags_exactly_what_each_case_lists() {
    for (case, save) in cases().iter().flat_map(|case| SAVED.map(|save| (case, save))) {
        let found = differences(&case.file, case.before.as_bytes(), &save(&case.after));
        let shown = |found: &Difference| format!("{}{}", if found.removed { '-' } else { '+' }, found.line);
        let shown: Vec<String> = found.iter().map(shown).collect();
        assert_eq!(shown.len(), case.flagged.len(), "{}: {shown:#?}", case.name);
        for (shown, start) in shown.iter().zip(&case.flagged) {
            assert!(shown.starts_with(start), "{}: {shown}", case.name);
        }
    }
}

#[test]
fn an_entry_with_a_null_byte_is_put_back_exactly() {
    let (path, file) =
        (Path::new("settings.json"), b"{\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"a\0\0b\"}]}]}}");
    let lines: Vec<String> = extract(path, file).unwrap().to_text().lines().map(str::to_owned).collect();
    let (cleaned, removed) = take_out(path, file, &lines, None).unwrap();
    assert_ne!(cleaned, file);
    assert_eq!(put_back(path, &cleaned, &removed).unwrap(), file);
}

#[test]
fn text_reads_back_and_holds_no_secret() {
    for case in cases() {
        let guarded = extract(Path::new(&case.file), case.after.as_bytes()).unwrap();
        let text = guarded.to_text();
        assert_eq!(Guarded::from_text(&text), guarded, "{}", case.name);
        assert!(!text.contains("hush"), "{}: {text}", case.name);
    }
}

#[test]
fn taking_out_leaves_the_rest_and_putting_back_restores_every_byte() {
    for (case, save) in cases().iter().flat_map(|case| SAVED.map(|save| (case, save))) {
        let (path, after) = (Path::new(&case.file), save(&case.after));
        let taken = take_out(path, &after, &lines(case), None);
        let (cleaned, removed) = taken.unwrap_or_else(|error| panic!("{}: {error}", case.name));
        if let Some(expected) = &case.cleaned {
            let text = String::from_utf8_lossy(&cleaned);
            assert!(cleaned == save(expected), "{}:\n{text}", case.name);
        }
        let left = differences(&case.file, case.before.as_bytes(), &cleaned);
        assert!(left.iter().all(|found| found.removed), "{}: {left:?}", case.name);
        let stored: edit::Removed = serde_json::from_str(&serde_json::to_string(&removed).unwrap()).unwrap();
        assert_eq!(put_back(path, &cleaned, &stored).unwrap(), after, "{}", case.name);
    }
}

#[test]
fn earlier_entries_return_and_approval_works_after_other_edits() {
    for case in cases() {
        let (path, before) = (Path::new(&case.file), case.before.as_bytes());
        let taken = take_out(
            path,
            case.after.as_bytes(),
            &lines(&case),
            Some(&history(path, before, case.after.as_bytes())),
        );
        let (cleaned, removed) = taken.unwrap_or_else(|error| panic!("{}: {error}", case.name));
        assert_eq!(differences(&case.file, before, &cleaned), [], "{}", case.name);

        let edited = [b"\n", &cleaned[..]].concat();
        let approved = put_back(path, &edited, &removed);
        let approved = approved.unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let found = differences(&case.file, before, &approved);
        assert_eq!(found, differences(&case.file, before, case.after.as_bytes()), "{}", case.name);
        assert_eq!(put_back(path, &approved, &removed).unwrap(), approved, "{}", case.name);
    }
}

#[test]
fn a_changed_server_gets_its_old_definition_back() {
    let before = br#"{"mcpServers": {"a": {"command": "old", "env": {"K": "v"}}}}"#;
    let after = br#"{"mcpServers": {"a": {"command": "new", "env": {"K": "v"}}}}"#;
    let path = Path::new("servers.json");
    let lines = [differences("servers.json", before, after).remove(0).line];
    let (cleaned, _) = take_out(path, after, &lines, Some(&history(path, before, after))).unwrap();
    assert_eq!(extract(path, &cleaned), extract(path, before));
}

#[test]
fn what_was_taken_out_quotes_no_other_key() {
    let (path, bytes) = (Path::new("a.yml"), b"login: 'hush'\nbase: &base {shellPath: a}\n<<: *base\n");
    let lines = [differences("a.yml", b"", bytes).remove(0).line];
    let (cleaned, removed) = take_out(path, bytes, &lines, None).unwrap();
    assert!(!serde_json::to_string(&removed).unwrap().contains("hush"));
    assert_eq!(put_back(path, &cleaned, &removed).unwrap(), bytes);
}

#[test]
fn errors_name_the_line_and_no_value() {
    for (file, text) in [
        ("a.json", "{\n\"token\": \"hush\",\n\"b\": hush\"}"),
        ("a.toml", "token = 'hush'\n\nb = hush\n"),
        ("a.toml", "hush = 1\n\nhush = 2\n"),
        ("a.yml", "token: hush\n\nb: hush: hush\n"),
    ] {
        let message = extract(Path::new(file), text.as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with("line 3 ") && !message.contains("hush"), "{message}");
    }
}

#[test]
fn refuses_absurd_input() {
    for (file, start) in [("a.json", ""), ("a.toml", "a = "), ("a.yml", "a: ")] {
        let deep = format!("{start}{}", "[".repeat(5000));
        assert!(extract(Path::new(file), deep.as_bytes()).is_err());
    }
    let huge = vec![b' '; format::MAX_BYTES + 1];
    assert_eq!(extract(Path::new("a.json"), &huge), Err(Error::TooLarge));
}

#[test]
fn invalid_bytes_are_compared_but_never_rewritten() {
    let bytes = b"{\"a\": \"\xff\", \"disableAllHooks\": true}";
    let lines = [differences("a.json", b"", bytes).remove(0).line];
    let result = take_out(Path::new("a.json"), bytes, &lines, None);
    assert!(matches!(result, Err(Error::Uneditable(_))));
}

#[test]
fn every_rule_is_complete_and_reachable() {
    let families = [Family::Hook, Family::Mcp, Family::Permission, Family::Context, Family::Endpoint];
    for rule in &rules::TABLE.rule {
        assert!(families.contains(&rule.family));
        assert!(!rule.reason.is_empty());
        let flagged = [Flag::Added, Flag::Removed].map(|change| rule.flags(change, &Value::Null));
        assert_ne!(flagged, [true, true]);
        for key in &rule.keys {
            assert_eq!(rules::Rule::for_key(&key.0), Some(rule));
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(128) })]

    #[test]
    fn any_name_and_command_stay_on_one_line(name in "(?s).{0,12}", command in "(?s).{0,40}") {
        let file = serde_json::json!({"mcpServers": {name: {"command": command}}}).to_string();
        let path = Path::new("a.json");
        let guarded = extract(path, file.as_bytes()).unwrap();
        let text = guarded.to_text();
        prop_assert!(!text.trim_end_matches('\n').contains(char::is_control));
        prop_assert_eq!(&Guarded::from_text(&text), &guarded);
        let (cleaned, _) = take_out(path, file.as_bytes(), &[text.trim_end().into()], None).unwrap();
        prop_assert_eq!(extract(path, &cleaned).unwrap(), Guarded::default());
    }
}

#[test]
fn an_entry_that_was_stored_with_less_masked_is_the_same_entry() {
    let path = Path::new(".mcp.json");
    let server = r#"{"args":["-e","DB_PASS=hush1","--pat","hush2"]}"#;
    let file = |server: &str| format!(r#"{{"mcpServers":{{"a":{server}}}}}"#).into_bytes();
    let stored = format!("mcp mcpServers.a = {server}");
    let changes = |server: &str| {
        let before = Guarded::from_text(&stored);
        compare(&before, &extract(path, &file(server)).unwrap().masked_like(&before), &|_| false).len()
    };
    assert_eq!((changes(server), changes(&server.replace("hush2", "hush3"))), (0, 1));
    assert!(!crate::detect::mask_credentials(&stored).contains("hush"));
    let (cleaned, _) = take_out(path, &file(server), std::slice::from_ref(&stored), None).unwrap();
    assert_eq!(extract(path, &cleaned).unwrap(), Guarded::default());
}

#[test]
fn text_that_imitates_a_hash_is_a_change() {
    let guarded = |command: &str| {
        let file = serde_json::json!({"mcpServers": {"a": {"command": command}}}).to_string();
        extract(Path::new(".mcp.json"), file.as_bytes()).unwrap()
    };
    let before = guarded("run --token hush");
    let text = before.to_text();
    let hash = &text[text.find("<hash").unwrap()..=text.find('>').unwrap()];
    assert_eq!(
        compare(&before, &guarded(&format!("other # {hash}")).masked_like(&before), &|_| false).len(),
        1
    );
}
