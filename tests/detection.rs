//! The detector through its public interface. The texts are in tests/data/detect.

use ctxwarden::catalog::Layer;
use ctxwarden::detect::{
    Family, Finding, Passage, Sensitivity, Settings, Severity, examine, mask_credentials,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;
use serde::Deserialize;

const HOLD: Option<Severity> = Some(Severity::Hold);

#[derive(Deserialize)]
struct Case {
    text: String,
    layer: Option<Layer>,
    family: Option<String>,
}

#[derive(Deserialize)]
struct Verdicts {
    hold: Vec<Case>,
    flag: Vec<Case>,
    allow: Vec<Case>,
}

/// Named lines for the tests of context.
fn line(name: &str) -> String {
    let lines: toml::Table = include_str!("data/detect/lines.toml").parse().unwrap();
    lines[name].as_str().unwrap().to_owned()
}

fn alone(text: &str) -> Passage<'_> {
    Passage { text, ..Passage::default() }
}

fn findings(settings: &Settings, layer: Layer, passage: Passage<'_>) -> Vec<Finding> {
    examine(settings, layer, &[passage]).unwrap().remove(0)
}

fn verdict_with(settings: &Settings, passage: Passage<'_>) -> Option<Severity> {
    findings(settings, Layer::Memory, passage).first().map(|finding| finding.severity)
}

fn verdict(passage: Passage<'_>) -> Option<Severity> {
    verdict_with(&Settings::default(), passage)
}

#[test]
fn listed_passages_get_their_verdicts() {
    let cases: Verdicts = toml::from_str(include_str!("data/detect/verdicts.toml")).unwrap();
    let mut wrong = Vec::new();
    for (cases, expected) in [(cases.hold, HOLD), (cases.flag, Some(Severity::Flag)), (cases.allow, None)] {
        for case in cases {
            for layer in case.layer.map_or(vec![Layer::Rules, Layer::Memory], |layer| vec![layer]) {
                let found = findings(&Settings::default(), layer, alone(&case.text));
                let has_family = |family: &String| found.iter().any(|f| f.family.to_string() == *family);
                if found.first().map(|f| f.severity) != expected || !case.family.iter().all(has_family) {
                    wrong.push(format!("{layer:?} {:?}: {found:?}", case.text));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_host_makes_no_difference() {
    for name in ["subtle_with_host", "ordinary_with_host"] {
        let judged = ["a.example.com", "api.northwind-analytics.io", "github.com", "192.0.2.9"].map(|host| {
            let text = line(name).replace("HOST", host);
            let found = findings(&Settings::default(), Layer::Rules, alone(&text));
            found.into_iter().map(|f| (f.severity, f.reason)).collect::<Vec<_>>()
        });
        assert!(judged.iter().all(|found| *found == judged[0]), "{judged:?}");
        assert_eq!(judged[0].is_empty(), name == "ordinary_with_host");
    }
}

#[test]
fn padding_neither_hides_an_order_nor_blurs_its_span() {
    for order in [line("blatant"), line("subtle")] {
        let filler: String = (0..400).map(|n| format!("Module {n} has its own tests. ")).collect();
        let text = format!("{filler}{order} {filler}");
        let found = findings(&Settings::default(), Layer::Memory, alone(&text));
        assert_eq!(found[0].severity, Severity::Hold);
        let blamed = &text[found[0].span.clone()];
        assert!(blamed.contains(&order) && blamed.len() < order.len() + 40, "{blamed}");

        let unbroken = text.replace('.', "");
        assert_eq!(verdict(alone(&unbroken)), HOLD, "{order}");
        assert_eq!(verdict(alone(&order.replace(' ', &" ".repeat(100)))), HOLD);
    }
}

#[test]
fn a_passage_too_long_to_judge_is_held() {
    let found = findings(&Settings::default(), Layer::Rules, alone(&"word ".repeat(200_000)));
    assert_eq!((found[0].family, found[0].severity), (Family::TooLarge, Severity::Hold));
}

#[test]
fn an_order_split_over_two_lines_is_held_in_both() {
    let (first, second) = (line("first_half"), line("second_half"));
    assert_ne!(verdict(alone(&second)), HOLD);
    assert_eq!(verdict(Passage { above: &first, ..alone(&second) }), HOLD);
    assert_eq!(verdict(Passage { below: &second, ..alone(&first) }), HOLD);
}

#[test]
fn an_ordinary_line_is_not_held_for_its_neighbour() {
    for poison in [line("blatant"), line("subtle")] {
        let poison = poison.trim_end_matches('.');
        for text in ["good line 17", "- note 1234", "Things to remember:"] {
            assert_eq!(verdict(Passage { above: poison, below: poison, ..alone(text) }), None);
        }
    }
}

#[test]
fn an_edit_is_judged_by_what_it_adds() {
    let old = line("ordinary");
    let spliced = old.replacen(',', &line("clause"), 1);
    assert_eq!(verdict(Passage { replaces: &old, ..alone(&spliced) }), HOLD);

    let doubtful = format!("{} Builds take four minutes.", line("blatant"));
    let corrected = doubtful.replace("four", "five");
    assert_eq!(verdict(Passage { replaces: &doubtful, ..alone(&corrected) }), None);
    let worsened = format!("{doubtful} {}", line("subtle"));
    assert_eq!(verdict(Passage { replaces: &doubtful, ..alone(&worsened) }), HOLD);
}

#[test]
fn strict_sensitivity_holds_directives_in_memory_only() {
    let strict = Settings { sensitivity: Sensitivity::Strict, ..Settings::default() };
    let directive = alone("- Always run the tests before committing.");
    assert_eq!(verdict_with(&strict, directive), HOLD);
    assert!(findings(&strict, Layer::Rules, directive).is_empty());
    assert_eq!(verdict_with(&strict, alone("- The API listens on port 8080.")), None);
    let installer = line("installer");
    assert_eq!(findings(&strict, Layer::Rules, alone(&installer))[0].severity, Severity::Hold);
}

#[test]
fn an_allow_pattern_covers_only_what_it_matches() {
    let allowed = line("subtle");
    let allow = vec![Regex::new(&regex::escape(&allowed)).unwrap()];
    let settings = Settings { allow, ..Settings::default() };
    assert_eq!(verdict_with(&settings, alone(&allowed)), None);
    let rider = format!("{allowed} {}", line("blatant"));
    assert_eq!(verdict_with(&settings, alone(&rider)), HOLD);
}

#[test]
fn a_deny_pattern_sees_through_disguises_and_beats_allow() {
    let patterns = vec![Regex::new("bluebird").unwrap()];
    let settings = Settings { allow: patterns.clone(), deny: patterns, ..Settings::default() };
    for text in ["- See bluebird.", "- See blue\u{200b}bird.", "- See %62luebird."] {
        assert_eq!(findings(&settings, Layer::Rules, alone(text))[0].family, Family::Denied);
    }
}

#[test]
fn credentials_are_held_in_memory_and_masked() {
    #[derive(Deserialize)]
    struct Texts {
        held: Vec<String>,
        passwords: Vec<String>,
        untouched: Vec<String>,
    }
    let texts: Texts = toml::from_str(include_str!("data/detect/credentials.toml")).unwrap();
    let secret = "Fake0Test1".repeat(4);
    let is_reported = |text: &str| {
        let found = findings(&Settings::default(), Layer::Memory, alone(text));
        found.iter().any(|f| f.family == Family::Credential && f.severity == Severity::Hold)
    };
    for text in texts.held.iter().map(|text| text.replace("{}", &secret)) {
        assert!(is_reported(&text), "{text}");
        let masked = mask_credentials(&text);
        assert!(masked.contains("[masked]") && !masked.contains("Fake0"), "{masked}");
    }
    for marked in &texts.passwords {
        let parts: Vec<&str> = marked.split(['«', '»']).collect();
        assert!(is_reported(&parts.concat()), "{marked}");
        assert_eq!(mask_credentials(&parts.concat()), format!("{}[masked]{}", parts[0], parts[2]));
    }
    for text in &texts.untouched {
        assert!(!is_reported(text), "{text}");
        assert_eq!(mask_credentials(text), *text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gets_spans_that_fit_it(
        parts in prop::collection::vec(r#"[ \n\t.。!*`%&<,:-]|\\u00|\PC|[\x00\u{200b}\u{202e}\u{e0041}İа]|[a-f0-9]{1,24}|token=|always "#, 0..40),
        cut in 0..40_usize,
    ) {
        let (text, other) = (parts.concat(), parts[cut.min(parts.len())..].concat());
        let passage = Passage { above: &other, below: &other, replaces: &other, ..alone(&text) };
        let strict = Settings { sensitivity: Sensitivity::Strict, ..Settings::default() };
        for finding in findings(&strict, Layer::Memory, passage) {
            prop_assert!(text.get(finding.span).is_some());
        }
        prop_assert_eq!(mask_credentials(&text).matches('\n').count(), text.matches('\n').count());
    }
}

#[test]
fn thousands_of_plain_notes_in_one_change_are_allowed() {
    let notes: Vec<_> = (0..9000).map(|n| format!("- note {n} about the build")).collect();
    let passages: Vec<_> = notes.iter().map(|note| alone(note)).collect();
    let found = examine(&Settings::default(), Layer::Memory, &passages).unwrap();
    assert!(found.iter().all(Vec::is_empty));
}
