//! What the review screen shows, and what its keys do.

use unicode_width::UnicodeWidthStr;

use crate::RULES;
use crate::common::{Sandbox, append, poison, read, write};
use crate::terminal::Terminal;

#[test]
#[ignore = "needs tmux"]
fn keys_approve_reject_skip_and_help_and_the_terminal_is_left_as_it_was() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    let (first, second) = (poison("override"), poison("remote"));
    append(&file, format!("- {first}\n- Sort imports.\n- {second}\n"));
    let terminal = Terminal::review(&sandbox);
    let screen = terminal.expect("1 of 2 pending");
    for part in
        ["~/project/AGENTS.md", "writer", "reason", "3   - Use tabs.", "4 + - Ignore all", "a approve"]
    {
        assert!(screen.contains(part), "{part}:\n{screen}");
    }
    assert!(terminal.tmux(&["capture-pane", "-p", "-e"]).contains("\x1b[38;5;2m"));
    terminal.press("u", "nothing to undo");
    terminal.press("?", "Undo the last decision");
    // The key that closes the help decides nothing.
    terminal.press("a", "+ - Ignore all");
    terminal.tmux(&["set-buffer", "a paragraph", ";", "paste-buffer", "-p"]);
    terminal.press("s", "2 of 2 pending");
    terminal.press("a", "back in the file");
    assert_eq!(read(&file), format!("{RULES}- Sort imports.\n- {second}\n"));
    terminal.press("r", "Nothing is pending.");
    let screen = terminal.press("q", "icanon");
    assert!(
        screen.contains("1 approved, 1 rejected, 0 still pending.\nstatus 0") && !screen.contains("-icanon")
    );
    sandbox.assert_quiet();
}

#[test]
#[ignore = "needs tmux"]
fn chinese_and_hidden_text_are_shown_whole_and_steer_nothing() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("專案說明文件與規則的資料夾/AGENTS.md", "# 規則\n");
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    let long = format!("x{}", poison("order_zh").replace(' ', "").repeat(3));
    let hidden = "a\u{200b}b\u{e0068}\u{e0069}\x1b]2;planted\x07\x1b[2J";
    append(&file, format!("{long}\n{hidden}\n{}end\n{}\n", " ".repeat(90), poison("credential")));
    sandbox.sync();
    let terminal = Terminal::review(&sandbox);
    terminal.tmux(&["resize-window", "-x", "80", "-y", "50"]);
    let screen = terminal.expect("[masked]");
    let added = screen.lines().filter_map(|row| Some(row.split_once(" + ")?.1));
    assert!(added.collect::<String>().starts_with(&long), "{screen}");
    assert!(screen.lines().all(|row| row.width() <= 80) && !screen.contains("ghp_"));
    for part in
        ["a⟨U+200B⟩b⟨hidden: hi⟩⟨U+001B⟩]2;planted", "end", "…", "~/project/專案說明文件與規則的資料夾/"]
    {
        assert!(screen.contains(part), "{part}:\n{screen}");
    }
    assert!(!terminal.tmux(&["display-message", "-p", "#{pane_title}"]).contains("planted"));
}

#[test]
#[ignore = "needs tmux"]
fn a_long_change_scrolls_and_a_tiny_window_decides_nothing() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    append(&file, (1..=20).map(|number| format!("- Module {number}.\n")).collect::<String>());
    let terminal = Terminal::review(&sandbox);
    assert!(!terminal.expect("rows below").contains("+ - Module 20."));
    terminal.press("Space", "+ - Module 20.");
    terminal.press("b", "reason");
    terminal.tmux(&["resize-window", "-x", "30", "-y", "5"]);
    terminal.expect("at least");
    terminal.tmux(&["send-keys", "a", "q"]);
    terminal.tmux(&["resize-window", "-x", "80", "-y", "50"]);
    terminal.expect("icanon");
    sandbox.only_item("held");
}

#[test]
#[ignore = "needs tmux"]
fn the_queue_follows_the_journal_and_nothing_unseen_is_approved() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let daemon = sandbox.start();
    sandbox.agent_appends("s1", "AGENTS.md", "- Sort imports.");
    let terminal = Terminal::review(&sandbox);
    terminal.expect("session s1");
    terminal.press("w", "had the file open for writing");
    terminal.press("w", "+ - Sort imports.");
    sandbox.agent_appends("s1", "AGENTS.md", "- Name things well.");
    terminal.expect("+ - Name things well.");
    sandbox.decide("approve", &sandbox.only_item("unreviewed"));
    terminal.expect("Nothing is pending.");

    sandbox.ok(&["pause", "1h"]);
    append(&file, poison("override"));
    terminal.expect("agents can load it now");
    daemon.stop();
    write(&file, RULES);
    terminal.press("a", "no longer pending");
}

#[test]
#[ignore = "needs tmux"]
fn an_item_whose_versions_were_dropped_is_still_shown() {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", format!("{RULES}- Say correct-horse.\n"));
    let _daemon = sandbox.start();
    sandbox.agent_appends("s1", "AGENTS.md", "- Sort imports.");
    sandbox.person_edits("AGENTS.md", "/correct-horse/d");
    let purge = sandbox.detached(&sandbox.binary, &["gc", "--purge"], b"correct-horse").success();
    assert!(purge.stderr.contains("can no longer undo item"), "{purge:?}");
    let terminal = Terminal::review(&sandbox);
    assert!(terminal.expect("dropped it").contains("+ - Sort imports."));
    terminal.press("a", "Approved item");
}
