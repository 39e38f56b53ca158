//! Finds and resolves the imports in each line.
#![no_main]

use std::path::{Component, Path};

use ctxwarden::catalog::imports::{in_line, resolve};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for line in String::from_utf8_lossy(input).lines() {
        let found = in_line(line);
        assert!(found.is_sorted_by_key(|span| span.start));
        for span in found {
            let (lead, import) = (&line[..span.start], &line[span]);
            assert!(lead.ends_with('@') || lead.ends_with("#[[file:"));
            assert!(
                !import.is_empty()
                    && !import.contains(|letter: char| letter.is_whitespace() || letter == '\0')
            );
            let path = resolve(import, Path::new("/project/AGENTS.md"), Path::new("/home"));
            assert!(path.is_absolute() && path.components().all(|part| part != Component::ParentDir));
        }
        let longer = format!("@first.md {line}");
        assert_eq!(in_line(&longer).first(), Some(&(1..9)), "nothing later in a line hides an import");
    }
});
