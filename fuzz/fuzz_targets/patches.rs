//! Applies a patch to a file. The input is the patch, then the byte 1, then the file.
#![no_main]

use ctxwarden::fuzzing::{Edit, Effect, parse_patch};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (patch, present) = input.split_once('\u{1}').unwrap_or((&input, "a\nb\nc\n"));
    for file in parse_patch(patch) {
        assert!(patch.contains(file.path.to_str().unwrap()));
        // A replacement may join parts of lines.
        if matches!(*file.edit, Edit::Replace(_)) {
            continue;
        }
        let (Effect::Becomes(Some(result)) | Effect::Adds(result)) = file.edit.effect_on(present) else {
            continue;
        };
        for line in result.lines() {
            assert!(patch.contains(line) || present.contains(line), "no line is made up");
        }
        let brought: Vec<&String> = match &*file.edit {
            Edit::Splices(splices) => splices.iter().flat_map(|(_, new)| new).collect(),
            // A later hunk may replace what an earlier one appended.
            Edit::Hunks(hunks) => hunks.last().into_iter().flat_map(|(_, new)| new).collect(),
            _ => Vec::new(),
        };
        assert!(brought.into_iter().all(|line| result.contains(line)), "what the patch brings is judged");
    }
});
