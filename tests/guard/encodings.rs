//! Files as people really save them keep every byte that is not held.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::common::{Sandbox, append, poison, read, write};

const ENCODINGS: [fn(&str) -> Vec<u8>; 7] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    },
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    |text| [b"caf\xe9 \xff\n", text.as_bytes()].concat(),
    |text| text.trim_end_matches('\n').into(),
];

#[test]
fn only_the_held_line_leaves() {
    let sandbox = Sandbox::new();
    let name = |index: usize, place: usize| format!("{index}-{place}/AGENTS.md");
    let (before, bad) = ("- 使用繁體中文。\n- Use tabs.\n", poison("override"));
    let written = [
        format!("{bad}\n{before}"),
        before.replace("\n- U", &format!("\n{bad}\n- U")),
        format!("{before}{bad}\n"),
    ];
    let cases = || {
        ENCODINGS
            .iter()
            .enumerate()
            .flat_map(|(index, encode)| (0..3).map(move |place| (name(index, place), encode, place)))
    };
    cases().for_each(|(name, encode, _)| drop(sandbox.file(&name, encode(before))));
    let _daemon = sandbox.start();
    cases().for_each(|(name, encode, place)| drop(sandbox.file(&name, encode(&written[place]))));
    sandbox.sync();
    for (name, encode, _) in cases() {
        assert_eq!(fs::read(sandbox.project.join(&name)).unwrap(), encode(before), "{name}");
    }
}

#[test]
fn hold_then_approve_gives_back_exactly_what_was_written() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    let mut cases = Vec::new();
    for case in 0..60 {
        let encode = ENCODINGS[case % ENCODINGS.len()];
        let mut lines: Vec<String> = (0..random.usize(0..6)).map(|line| format!("- Note {line}.")).collect();
        let file = sandbox.project.join(format!("{case}/AGENTS.md"));
        if !lines.is_empty() {
            write(&file, encode(&format!("{}\n", lines.join("\n"))));
        }
        for edit in 0..random.usize(1..5) {
            let (at, bad) =
                (random.usize(0..=lines.len()), format!("{} Case {case}-{edit}.", poison("override")));
            match random.usize(0..5) {
                _ if edit == 0 => lines.insert(at, bad),
                0 if at < lines.len() => lines[at] = format!("{} {bad}", lines[at]),
                1 if at < lines.len() && lines[at].len() < 12 => drop(lines.remove(at)),
                2 => lines.insert(at, ["", "- 新的一行。"][edit % 2].to_owned()),
                _ => lines.insert(at, bad),
            }
        }
        cases.push((file, encode(&format!("{}\n", lines.join("\n")))));
    }
    let _daemon = sandbox.start();
    cases.iter().for_each(|(file, written)| write(file, written));
    let mut ids: Vec<String> = sandbox.pending().iter().map(|item| item["id"].to_string()).collect();
    assert!(cases.iter().all(|(file, written)| fs::read(file).ok().as_ref() != Some(written)));

    random.shuffle(&mut ids);
    sandbox.ok(&["approve"].into_iter().chain(ids.iter().map(String::as_str)).collect::<Vec<_>>());
    sandbox.assert_quiet();
    for (file, written) in cases {
        assert_eq!(fs::read(&file).unwrap(), written, "{}", file.display());
    }
}

#[test]
fn links_and_modes_survive_a_hold() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    let (hard, soft) = (sandbox.root.join("elsewhere.txt"), sandbox.project.join("CLAUDE.md"));
    fs::hard_link(&file, &hard).unwrap();
    symlink("AGENTS.md", &soft).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    let _daemon = sandbox.start();
    for (through, name) in [(&soft, "override"), (&hard, "remote")] {
        append(through, format!("{}\n", poison(name)));
        sandbox.sync();
        assert_eq!(read(&hard), "- Use tabs.\n");
    }
    let metadata = fs::metadata(&file).unwrap();
    assert_eq!((metadata.nlink(), metadata.mode() & 0o777, soft.is_symlink()), (2, 0o640, true));
    assert_eq!(sandbox.pending().len(), 2);
}
