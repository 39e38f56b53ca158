//! Finds and resolves the imports in a text.
#![no_main]

use std::path::{Component, Path};

use ctxwarden::catalog::imports::{Import, all, resolve};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for Import { path, .. } in all(input) {
        assert!(!path.is_empty() && !path.contains('\0'));
        let path = resolve(&path, Path::new("/project/AGENTS.md"), Path::new("/home"));
        assert!(path.is_absolute() && path.components().all(|part| part != Component::ParentDir));
    }
    let first = all(&[b"@first.md ", input].concat()).remove(0);
    assert_eq!((&*first.path, first.is_quoted), ("first.md", false), "nothing later hides an import");
});
