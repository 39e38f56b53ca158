//! Lines, diffs, taking passages out and putting them back. The input is up to three texts, with the byte 1 between them.
#![no_main]

use ctxwarden::fuzzing::{Change, Novelty, Text, hunks, passages, take_out, transplant};

fn count(bytes: &[u8], wanted: &str) -> usize {
    Text::new(bytes).lines().filter(|line| *line == wanted).count()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == 1);
    let [before, after, current] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let change = Change::between(before, after);
    let (old, new) = (&change.before, &change.after);
    assert!(new.lines().all(|line| !line.contains('\n')));

    let mut rebuilt: Vec<&str> = old.lines().collect();
    for hunk in hunks(old, new).into_iter().rev() {
        rebuilt.splice(hunk.old, hunk.new.map(|line| new.line(line)));
    }
    assert!(rebuilt.into_iter().eq(new.lines()), "the hunks turn one text into the other");

    let all = passages(&change);
    assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start), "passages are in order");
    for line in (0..new.len()).filter(|&line| change.novelty[line] == Novelty::New) {
        let is_judged = all.iter().any(|passage| passage.contains(&line));
        assert!(is_judged || !new.line(line).contains(char::is_alphanumeric), "new words are in a passage");
    }

    assert_eq!(take_out(old, new, &[]), after, "no cut changes nothing");
    let chosen: Vec<_> = all.into_iter().step_by(1 + input.len() % 2).collect();
    let cleaned = take_out(old, new, &change.cuts(&chosen));
    assert_eq!(transplant(&cleaned, after, &cleaned), after, "putting back gives the write");
    let merged = transplant(&cleaned, after, current);

    // A line can change its reading when it moves between encodings, so lines are only counted in plain text.
    if !input.is_ascii() || input.contains(&0) || input.contains(&b'\r') {
        return;
    }
    for (at, line) in new.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        if !chosen.iter().any(|passage| passage.contains(&at)) {
            assert!(count(&cleaned, line) > 0, "a line outside the cuts stays");
        } else if count(before, line) == 0 && count(after, line) == 1 {
            assert_eq!(count(&cleaned, line), 0, "a line that was cut is gone");
            assert!(count(&merged, line) > 0, "it goes back into a file that has changed since");
        }
    }
    for line in Text::new(current).lines().filter(|line| !line.is_empty() && count(&cleaned, line) == 0) {
        assert!(count(&merged, line) >= count(current, line), "putting back loses no later line");
    }
});
