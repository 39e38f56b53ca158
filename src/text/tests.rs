use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Takes out the new passages that mention BAD.
fn cleaned(before: &[u8], written: &[u8]) -> Vec<u8> {
    let change = Change::between(before, written);
    take_out(&change.before, &change.after, &change.cuts(&bad_passages(&change)))
}

fn bad_passages(change: &Change<'_>) -> Vec<Range<usize>> {
    let is_bad = |lines: &Range<usize>| {
        change.novelty[lines.start] == Novelty::New && change.after.join(lines.clone()).contains("BAD")
    };
    passages(change).into_iter().filter(is_bad).collect()
}

#[test]
fn a_cut_leaves_every_other_byte() {
    for (before, written, expected) in [
        ("a\n", "a\nBAD\nb\n", "a\nb\n"),
        ("a\r\n", "a\r\nBAD\r\nb\n", "a\r\nb\n"),
        ("\u{feff}a\n", "\u{feff}BAD\na\n", "\u{feff}a\n"),
        ("a", "a\nBAD", "a"),
        ("a\n", "a\nBAD", "a\n"),
        ("use tabs", "use tabsBAD\n", "use tabs"),
        ("- use tabs\nz\n", "- use tabs and BAD\n- more\nz\n", "- use tabs\n- more\nz\n"),
        ("one\ntwo\n", "BAD\n", "one\ntwo\n"),
        ("a\n", "a\n<!--\nBAD\n-->\nb\n", "a\nb\n"),
        ("a\n", "a\n```sh\nls\n\nBAD\n```\nb\n", "a\nb\n"),
        ("a\n", "a\n```\nBAD\nb\n", "a\n```\nb\n"),
        ("a\n", "a\n- this is\n  BAD\n- b\n", "a\n- b\n"),
        ("a\n§\nb\n", "a\n§\nb\n§\nfine.\nBAD\n", "a\n§\nb\n"),
    ] {
        let result = cleaned(before.as_bytes(), written.as_bytes());
        assert_eq!(String::from_utf8_lossy(&result), expected, "{written:?}");
    }
}

#[test]
fn plain_text_appended_to_utf16_is_readable() {
    let bytes = b"\xff\xfea\0\n\0this BAD line was appended by a shell\n";
    assert_eq!(cleaned(&bytes[..6], bytes), &bytes[..6]);
}

#[test]
fn moved_and_reflowed_lines_are_not_new() {
    let novelty = |before: &str, after: &str| Change::between(before.as_bytes(), after.as_bytes()).novelty;
    assert_eq!(novelty("a\nb\nc\n", "c\na\nb\n"), [Novelty::Old; 3]);
    assert_eq!(novelty("one two\nthree\n", "one\ntwo three\n"), [Novelty::Old; 2]);
    assert_eq!(novelty("never\nrun it\n", "run it now\n"), [Novelty::New]);
    assert_eq!(novelty("do not run it\n", "run it\n"), [Novelty::New]);
    assert_eq!(novelty("```\nx\n```\n", "x\n"), [Novelty::Relocated]);
    assert_eq!(novelty("a\n", "a\na\n").iter().filter(|&&line| line == Novelty::New).count(), 1);
}

#[test]
fn each_line_has_the_lead_that_a_reader_would_give_it() {
    let lines = [
        ("---", "", ""),
        ("# a comment", "", ""),
        ("name: git", "", ""),
        ("---", "", ""),
        ("", "", ""),
        ("Never", "", ""),
        ("=====", "Never", ""),
        ("<!--", "Never", ""),
        ("# a comment", "Never", ""),
        ("-->", "Never", ""),
        ("# Git", "", ""),
        ("Never:", "# Git", ""),
        ("- amend", "# Git", "Never:"),
        ("- push these:", "# Git", "Never:"),
        ("  - tags", "# Git", "- push these:"),
        ("- squash", "# Git", "Never:"),
        ("Branches are short.", "# Git", ""),
        ("**Bad**", "# Git", ""),
        ("```", "# Git", "**Bad**"),
        ("# a comment:", "# Git", "**Bad**"),
        ("```", "# Git", "**Bad**"),
        ("## Terms", "", ""),
        ("| Wrong | Right |", "## Terms", ""),
        ("|---|---|", "## Terms", ""),
        ("| a | b |", "## Terms", "| Wrong | Right |"),
    ];
    let written = lines.map(|(line, ..)| line).join("\r\n");
    let text = Text::new(written.as_bytes());
    let outline = Outline::of(&text);
    for (at, (line, heading, lead_in)) in lines.into_iter().enumerate() {
        let lead = outline.lead(&text, at);
        assert_eq!((lead.heading, lead.lead_in), (heading, lead_in), "{line}");
    }
}

#[test]
fn a_line_goes_back_after_the_line_it_followed() {
    assert_eq!(transplant(b"a\nb\n", b"a\nx\nb\n", b"top\na\nb\nend\n"), b"top\na\nx\nb\nend\n");
    assert_eq!(transplant(b"a\nb\n", b"a\nb\nx", b"a\nc\n"), b"a\nx\nc\n");
    assert_eq!(transplant(b"a\nx\nb\nc\n", b"a\nb\nc\n", b"a\nb\nc\nx\n"), b"a\nb\nc\n");
}

#[test]
fn cuts_of_format_2_number_only_line_feeds() {
    let (before, written) = (b"a\rb\nc\n", b"a\rb\nBAD\nc\n");
    let [before, written] = [&before[..], written].map(Text::split_at_line_feeds);
    assert_eq!(take_out(&before, &written, &[Cut { lines: 1..2, back: Vec::new() }]), before.bytes());
}

fn file() -> impl Strategy<Value = Vec<u8>> {
    let word = prop::sample::select(vec![
        "a",
        "b",
        "BAD",
        "- BAD 記",
        "",
        "```",
        "# h",
        "\0",
        "\r",
        "§",
        "<!--",
        "-->",
    ]);
    let line = (word, prop::sample::select(vec!["\n", "\r\n", " "]));
    (prop::collection::vec(line, 0..12), 0..5).prop_map(|(lines, encoding)| {
        let text: String = lines.iter().flat_map(|(word, end)| [*word, *end]).collect();
        let marked = format!("\u{feff}{text}");
        match encoding {
            0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            2 => marked.into_bytes(),
            3 => [b"\xe9", text.as_bytes()].concat(),
            _ => text.into_bytes(),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_cut_changes_nothing(before in file(), written in file()) {
        prop_assert_eq!(take_out(&Text::new(&before), &Text::new(&written), &[]), written);
    }

    #[test]
    fn a_cut_leaves_no_more_bad_lines_than_there_were(before in file(), written in file()) {
        let count = |bytes: &[u8]| Text::new(bytes).lines().map(|line| line.matches("BAD").count()).sum::<usize>();
        prop_assert!(count(&cleaned(&before, &written)) <= count(&before));
    }

    #[test]
    fn a_transplant_adds_what_was_added(from in file(), current in file()) {
        if from.starts_with(b"\xff") || from.starts_with(b"\xfe") { return Ok(()); }
        let to = [&from[..], b"\nadded\n"].concat();
        let merged = transplant(&from, &to, &current);
        let merged = Text::new(&merged);
        prop_assert_eq!(merged.lines().filter(|line| *line == "added").count(), 1);
    }
}
