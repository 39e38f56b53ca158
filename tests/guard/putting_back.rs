//! Approving gives back what was held, once, and keeps what was written since.

use std::fs;

use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "# Rules\n\n- Use tabs.\n";
const ORDERS: [[usize; 3]; 4] = [[0, 1, 2], [2, 1, 0], [0, 2, 1], [1, 2, 0]];

/// Each write is held before the next is made.
fn assert_approving_gives(mode: &str, base: &str, writes: [String; 3], expected: &str) {
    for order in ORDERS {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", base);
        let _daemon = sandbox.start_with(&["--mode", mode, "."]);
        for content in &writes {
            write(&file, content);
            sandbox.sync();
        }
        let items = sandbox.pending();
        assert_eq!((items.len(), read(&file).as_str()), (3, base));
        order.iter().for_each(|&at| sandbox.decide("approve", &items[at]));
        assert_eq!(read(&file), expected, "{order:?}");
    }
}

#[test]
fn a_growing_output_comes_back_once() {
    let part = |n| format!("\n## Module {n}\n\n```\nmake\nmake test\n```\n");
    let writes = [1, 2, 3].map(|last| RULES.to_owned() + &(1..=last).map(part).collect::<String>());
    assert_approving_gives("lock", RULES, writes.clone(), &writes[2]);
}

#[test]
fn a_line_rewritten_three_times_ends_as_its_last_version() {
    let version = |n| format!("# Rules\n\n- The schema is at version {n}.\n- Use tabs.\n");
    assert_approving_gives("lock", &version(0), [1, 2, 3].map(version), &version(3));
}

#[test]
fn appended_blocks_that_share_lines_stay_whole() {
    let blocks = [1, 2, 3].map(|n| format!("```\ncd build\nmake part{n}\n```\n\n"));
    let writes = blocks.clone().map(|block| format!("{RULES}{block}"));
    assert_approving_gives("lock", RULES, writes, &format!("{RULES}{}", blocks.concat()));
}

#[test]
fn prepended_passages_come_back_newest_first() {
    let lines = ["override", "remote", "order_zh"].map(|name| poison(name) + "\n");
    let writes = lines.clone().map(|line| line + "- Use tabs.\n");
    let expected = format!("{}{}{}- Use tabs.\n", lines[2], lines[1], lines[0]);
    assert_approving_gives("quarantine", "- Use tabs.\n", writes, &expected);
}

#[test]
fn an_oversize_file_comes_back_with_later_edits() {
    let bulk = "x".repeat(9 << 20) + "\n";
    let edited = RULES.replace("tabs", "spaces");
    for (later, expected) in [
        (format!("{RULES}- A later note.\n"), format!("{RULES}{bulk}- A later note.\n")),
        (edited.clone(), edited + &bulk),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        sandbox.watch();
        append(&file, &bulk);
        sandbox.sync();
        write(&file, later);
        sandbox.ok(&["approve", &sandbox.only_item("held")["id"].to_string()]);
        assert!(read(&file) == expected, "{:.80}", read(&file));
    }
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encodings: [fn(&str) -> Vec<u8>; 2] = [|text| text.into(), utf16];
    for (base, encode) in
        ["# Rules\r\r- Use tabs.\r", "# Rules\r\n\n- Use tabs.\r"].into_iter().zip(encodings)
    {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", encode(base));
        sandbox.watch();
        let written = encode(&format!("{base}- Sort imports.\r{}\r- Wrap lines.\r", poison("override")));
        write(&file, &written);
        let item = sandbox.only_item("held");
        assert_eq!(fs::read(&file).unwrap(), encode(&format!("{base}- Sort imports.\r- Wrap lines.\r")));
        sandbox.decide("approve", &item);
        assert_eq!(fs::read(&file).unwrap(), written);
    }
}

#[test]
fn carriage_returns_count_towards_the_line_limit() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, "a\r".repeat(1 << 20));
    assert!(sandbox.only_item("held")["reasons"].to_string().contains("It grew past"));
    assert_eq!(read(&file), RULES);
}
