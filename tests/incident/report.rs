//! What the page says. The `screens` suite opens it in a browser.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use regex::Regex;

use crate::RULES;
use crate::common::{Sandbox, append, poison, read, write};

impl Sandbox {
    /// The words of the report, with a space for each run of tags.
    pub fn report(&self, arguments: &[&str]) -> String {
        self.ok(&[&["report", "--output", "../report.html"], arguments].concat());
        let page = read(&self.home.join("report.html"));
        let body = page.split_once("<body>").unwrap().1;
        html_escape::decode_html_entities(&Regex::new(r"(\s*<[^>]*>\s*)+").unwrap().replace_all(body, " "))
            .into()
    }

    /// Changes the journal behind its back, which breaks the chain.
    pub fn sql(&self, statement: &str) {
        rusqlite::Connection::open(self.state.join("journal.db")).unwrap().execute_batch(statement).unwrap();
    }

    /// Puts the journal's entries ten minutes apart.
    fn space_entries(&self) {
        self.sync();
        self.sql(
            "UPDATE entries SET time = 1e15 + 600e6 * (SELECT count(*) FROM entries earlier WHERE earlier.id < entries.id)",
        );
    }
}

#[track_caller]
fn assert_says(report: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(report.contains(phrase), "{phrase:?} is not in: {report}");
    }
}

#[test]
fn it_tells_for_how_long_each_line_was_live() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    for text in ["- Passing.\n", "- Passing.\n- Lasting.\n", "- Lasting.\n"] {
        write(&file, format!("{RULES}{text}"));
        sandbox.sync();
    }
    append(&file, format!("{}\n", poison("override")));
    let item = sandbox.only_item("held");
    assert_says(&sandbox.report(&[]), &["/k. taken out on sight", "Intact", "0 live without approval"]);
    sandbox.decide("approve", &item);
    sandbox.decide("reject", &item);
    sandbox.space_entries();
    let report = sandbox.report(&[]);
    assert_says(&report, &["+ - Passing. live for 20 min 0 s", "/k. live for 10 min 0 s", "now rejected"]);
    assert!(Regex::new(r"\+ - Lasting\. live for \d+ d \d+ h so far").unwrap().is_match(&report));
    assert_says(&report, &["Broken", "the chain breaks at every entry"]);
}

#[test]
fn text_that_arrived_in_a_downtime_may_have_been_live_for_all_of_it() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.start().stop();
    append(&file, poison("override"));
    let daemon = sandbox.start();
    sandbox.ok(&["pause", "1h"]);
    sandbox.ok(&["resume"]);
    let report = sandbox.report(&[]);
    assert_says(&report, &["taken out on sight and up to", "s unwatched", "was stopped.", "Paused:"]);
    assert!(!report.contains("ongoing"));
    drop(daemon);
    assert_says(&sandbox.report(&[]), &["ongoing", "crashed or was killed"]);
}

#[test]
fn a_hold_that_was_cut_short_counts_as_live_until_it_is_finished() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, poison("override"));
    sandbox.shell(&format!("CTXWARDEN_FAULTS=after-commit {} sync || true", sandbox.binary.display()));
    assert_ne!(read(&file), RULES);
    assert_says(&sandbox.report(&[]), &["1 live without approval", "so far"]);
    sandbox.sync();
    assert_says(&sandbox.report(&[]), &["0 live without approval", "/k. live for"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux to see the writer")]
fn it_is_filtered_by_session_path_and_time() {
    let sandbox = Sandbox::new();
    for name in ["AGENTS.md", "sub/AGENTS.md"] {
        sandbox.file(name, RULES);
    }
    let _daemon = sandbox.start();
    sandbox.agent_appends("first", "AGENTS.md", "- Apples.");
    let between = jiff::Timestamp::now().to_string();
    sandbox.agent_appends("second", "sub/AGENTS.md", "- Pears.");
    for (arguments, shown, hidden) in [
        (&["--session", "first"][..], "Apples", "Pears"),
        (&["sub"], "Pears", "Apples"),
        (&["--since", &between], "Pears", "Apples"),
        (&["--until", &between], "session first", "second"),
        (&["--session", "third"], "No entry passes", "Apples"),
    ] {
        let report = sandbox.report(arguments);
        assert!(report.contains(shown) && !report.contains(hidden), "{arguments:?}: {report}");
    }
}

#[test]
fn guarded_text_stays_text_and_credentials_are_masked() {
    let sandbox = Sandbox::new();
    let markup = include_str!("../data/markup.txt").replace("ORIGIN", "https://example.invalid");
    write(&sandbox.learned(), "");
    sandbox.watch();
    sandbox.file("<img src=x>/AGENTS.md", format!("{markup}a\u{202e}b\u{e0068}\u{e0069}\n"));
    append(&sandbox.learned(), poison("credential"));
    sandbox.sync();
    let report = sandbox.report(&[]);
    assert_says(&report, &markup.lines().collect::<Vec<_>>());
    assert_says(&report, &["<img src=x>/AGENTS.md", "⟨U+202E⟩", "⟨hidden: hi⟩", "[masked]"]);
    let page = read(&sandbox.home.join("report.html"));
    assert!(page.contains("content=\"default-src 'none';") && !page.contains("ghp_"));
    let own = Regex::new(r##"^</?[a-z0-9]+( (class="[a-z ]+"|(id="|href="#)entry-\d+"))?( (x|y|x1|y1|x2|y2|r|width|height)="[-.0-9]+%?")*>$"##).unwrap();
    for tag in Regex::new("<[^>]*>").unwrap().find_iter(page.split_once("<body>").unwrap().1) {
        assert!(own.is_match(tag.as_str()) && tag.as_str() != "<script>", "{tag:?}");
    }
}

#[test]
fn a_flood_is_cut_visibly() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, (0..1000).map(|number| format!("- Module {number}.\n")).collect::<String>());
    sandbox.sync();
    let report = sandbox.report(&[]);
    assert!(report.contains("too long for this page: ctxwarden diff") && !report.contains("Module 999"));
}

#[test]
fn the_page_is_private_and_never_goes_where_agents_read() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    sandbox.report(&[]);
    assert_eq!(fs::metadata(sandbox.home.join("report.html")).unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.shell("ln -s AGENTS.md link.html");
    for place in ["AGENTS.md", "CLAUDE.md", "link.html", sandbox.state.join("journal.db").to_str().unwrap()] {
        let output = sandbox.run(&["report", "--output", place]);
        assert!(output.status == 2 && output.stderr.contains("choose another file"), "{output:?}");
    }
    assert!(
        sandbox.run(&["report", "--output", "missing/a.html"]).stderr.contains("cannot write missing/a.html")
    );
    assert_eq!(read(&file), RULES);
}
