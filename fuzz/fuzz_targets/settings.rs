//! Reads the input as JSON, TOML and YAML, takes one entry out, and puts it back.
#![no_main]

use std::path::Path;

use ctxwarden::fuzzing::settings::{Guarded, compare, extract, put_back, take_out};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for path in ["settings.json", "config.toml", "config.yml"].map(Path::new) {
        let Ok(guarded) = extract(path, input) else { continue };
        let text = guarded.to_text();
        assert_eq!(Guarded::from_text(&text).to_text(), text, "every entry is read back");
        assert!(compare(&guarded, &guarded, &|_| false).is_empty());

        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let Some(line) = lines.get(input.len() % lines.len().max(1)) else { continue };
        let Ok((cleaned, removed)) = take_out(path, input, std::slice::from_ref(line), None) else {
            continue;
        };
        let left = extract(path, &cleaned).expect("the cleaned file is valid").to_text();
        assert!(left.lines().all(|kept| kept != line), "the entry is gone");
        assert_eq!(put_back(path, &cleaned, &removed).expect("an edit can be undone"), input);

        // A file that was saved since is edited by its structure instead.
        let saved = [&cleaned[..], b"\n"].concat();
        if extract(path, &saved).is_ok()
            && let Ok(restored) = put_back(path, &saved, &removed)
        {
            let restored = extract(path, &restored).expect("the restored file is valid").to_text();
            assert!(restored.lines().any(|back| back == line), "the entry is back");
        }
    }
});
