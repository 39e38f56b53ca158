//! The builds that a benchmark compares. `CTXWARDEN_BASELINE` names the binary of an earlier release.

use crate::common::Sandbox;

/// Runs `measure` for the baseline, if there is one, and then for this build. It gets a way to make sandboxes.
pub fn for_each_build(mut measure: impl FnMut(&dyn Fn() -> Sandbox)) {
    if let Some(binary) = std::env::var_os("CTXWARDEN_BASELINE") {
        println!("-- baseline");
        measure(&|| {
            let mut sandbox = Sandbox::new();
            sandbox.binary = binary.clone().into();
            sandbox
        });
        println!("-- this build");
    }
    measure(&Sandbox::new);
}
