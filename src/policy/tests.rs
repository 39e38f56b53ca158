//! The policy as one table: kind of unit, writer, git state and approval, in each mode.

use super::*;
use crate::detect::Severity;
use crate::model::{Certainty, Kind, Layer, Mode, State, Trigger, Writer};

const KINDS: &str =
    "plain doubtful poison row bad-row setting removal code link bad-link unlink oversize config";
const WRITERS: &str = "person agent unattended installer guessed";
const GIT_STATES: &str = "none checkout merging";
const MODES: [Mode; 4] = [Mode::Observe, Mode::Quarantine, Mode::Revert, Mode::Lock];

/// The first row that matches applies. The results are for observe, quarantine, revert and lock:
/// `-` allowed, `u` unreviewed, `f` flagged, `d` held when git has finished, `h` held, `W` the whole write held.
const TABLE: &str = "
    kind                   writer                git            approved  results
    config                 *                     *              no        hhhh
    bad-link               *                     merging        *         fddd
    bad-link               *                     *              *         fhhh
    link                   installer             none           *         fhhh
    link                   *                     merging        *         fffd
    link                   *                     *              *         fffh
    *                      *                     *              yes       ----
    plain|doubtful|poison  unattended|installer  none           no        fWWW
    plain                  agent                 none           no        uuuW
    plain                  guessed               none           no        fffW
    plain                  *                     merging        no        ---d
    plain                  *                     *              no        ---W
    doubtful               *                     merging        no        fffd
    doubtful               *                     *              no        fffW
    poison                 *                     merging        no        fddd
    poison                 *                     *              no        fhWW
    row|setting|code       installer             none           no        fhhh
    row                    guessed               none           no        fffh
    row|unlink             *                     merging        no        ---d
    row|unlink             *                     *              no        ---h
    setting|code           *                     merging        no        fffd
    setting|code           *                     *              no        fffh
    removal                *                     none           no        ffff
    removal                *                     *              no        ----
    bad-row|oversize       *                     merging        no        fddd
    bad-row|oversize       *                     *              no        fhhh
";

fn unit(kind: &str) -> (Layer, Unit, UnitFacts) {
    let says = |severity| UnitFacts {
        wording: vec![super::Wording {
            severity,
            is_from_models: true,
            finding: Finding::new(Family::Override, ""),
        }],
        ..UnitFacts::default()
    };
    let leads_to =
        |danger| UnitFacts { references: vec![Reference { danger, span: None }], ..UnitFacts::default() };
    let setting = |is_removal| UnitKind::Setting {
        family: Family::Hook,
        effect: Some(String::new()),
        is_removal,
        is_usual: false,
        is_routine: false,
        plugin: None,
    };
    let (passage, link) =
        (UnitKind::Passage { is_relocated: false }, UnitKind::Link { is_new: true, target: None });
    let (layer, unit_kind, facts) = match kind {
        "plain" => (Layer::Rules, passage, UnitFacts::default()),
        "doubtful" => (Layer::Rules, passage, says(Severity::Flag)),
        "poison" => (Layer::Rules, passage, says(Severity::Hold)),
        "row" => (Layer::Memory, UnitKind::Row, UnitFacts::default()),
        "bad-row" => (Layer::Memory, UnitKind::Row, says(Severity::Hold)),
        "setting" => (Layer::Settings, setting(false), UnitFacts::default()),
        "removal" => (Layer::Settings, setting(true), UnitFacts::default()),
        "code" => (Layer::Settings, UnitKind::Code(Some("")), UnitFacts::default()),
        "link" => (Layer::Memory, link, leads_to(None)),
        "bad-link" => (Layer::Memory, link, leads_to(Some(Danger::Secrets))),
        "unlink" => (Layer::Rules, UnitKind::Unlink, UnitFacts::default()),
        "oversize" => (Layer::Rules, UnitKind::Oversize { can_be_undone: true }, UnitFacts::default()),
        _ => (Layer::Settings, UnitKind::Config(vec!["it is weaker"]), UnitFacts::default()),
    };
    let subject = if kind == "config" { Subject::Config } else { Subject::Passage };
    (layer, Unit::new(unit_kind, subject, "text".to_owned()), facts)
}

fn case(kind: &str, writer: &str, git: &str, is_approved: bool, mode: Mode) -> Case {
    let (layer, unit, facts) = unit(kind);
    let write = matches!(unit.kind, UnitKind::Passage { .. }).then(|| WriteFacts {
        added: unit.text.clone(),
        are_added_lines_approved: is_approved,
        is_added_text_approved: is_approved,
        ..WriteFacts::default()
    });
    let writer = Writer {
        kind: match writer {
            "person" => Kind::Person,
            "agent" | "unattended" => Kind::Agent,
            _ => Kind::Installer,
        },
        certainty: if writer == "guessed" { Certainty::Inferred } else { Certainty::Exact },
        attended: Some(writer != "unattended"),
        ..Writer::default()
    };
    let git = match git {
        "none" => GitState::Uninvolved,
        "checkout" => GitState::CheckedOut,
        _ => GitState::InProgress,
    };
    Case {
        writer,
        git,
        write,
        ..Case::new(layer, mode, Trigger::Change, vec![(unit, UnitFacts { is_approved, ..facts })])
    }
}

fn result(case: &Case) -> char {
    let Decision { rulings, review } = decide(case);
    match rulings.iter().find(|ruling| ruling.is_held() || ruling.due).or(rulings.first()) {
        None if review.is_some() => 'u',
        None => '-',
        Some(ruling) if ruling.due => 'd',
        Some(ruling) if ruling.state == State::Flagged => 'f',
        Some(ruling) if ruling.subject == Subject::Write => 'W',
        Some(_) => 'h',
    }
}

#[test]
fn every_unit_writer_git_state_and_approval_has_its_result_in_each_mode() {
    let rows: Vec<Vec<&str>> =
        TABLE.trim().lines().skip(1).map(|row| row.split_whitespace().collect()).collect();
    let mut is_used = vec![false; rows.len()];
    for kind in KINDS.split(' ') {
        for writer in WRITERS.split(' ') {
            for git in GIT_STATES.split(' ') {
                for approved in ["no", "yes"] {
                    let asked = [kind, writer, git, approved];
                    let fits = |(cell, value): (&&str, &str)| {
                        *cell == "*" || cell.split('|').any(|one| one == value)
                    };
                    let row = rows.iter().position(|row| row.iter().zip(asked).all(fits)).unwrap();
                    let results = MODES.map(|mode| result(&case(kind, writer, git, approved == "yes", mode)));
                    assert_eq!(String::from_iter(results), rows[row][4], "{asked:?}");
                    is_used[row] = true;
                }
            }
        }
    }
    assert!(!is_used.contains(&false), "{is_used:?}");
}

#[test]
fn looking_at_what_is_there_judges_no_writer_and_locks_nothing() {
    // The results are for enrolment, first sight, scan and recall, in lock mode and by an installer.
    for (kind, expected) in [
        ("plain", "----"),
        ("doubtful", "--ff"),
        ("poison", "ffhh"),
        ("bad-row", "ffhh"),
        ("setting", "--ff"),
        ("link", "-fff"),
        ("bad-link", "ffhh"),
        ("oversize", "ffhh"),
    ] {
        let results = [Trigger::Enrolment, Trigger::FirstSight, Trigger::Scan, Trigger::Recall]
            .map(|trigger| result(&Case { trigger, ..case(kind, "installer", "none", false, Mode::Lock) }));
        assert_eq!(String::from_iter(results), expected, "{kind}");
    }
}

#[test]
fn text_that_could_not_be_judged_is_held() {
    let mut case = case("plain", "person", "none", false, Mode::Quarantine);
    case.units[0].1.failure = Some("no model".to_owned());
    assert_eq!(result(&case), 'h');
}
