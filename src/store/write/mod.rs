//! The ways to write to the disk. They are private to `store`, which uses them only on the journal's proof.

mod fallback;
mod in_place;
mod private;
mod repair;
mod replace;
mod swap;

pub(super) use fallback::{QUIET_TIME, busy};
pub(super) use in_place::Rewrite;
pub(super) use private::{discard_twin, rewrite_privately};
pub(super) use repair::{Progress, progress};
pub(super) use replace::{make_link, remove_link, replace};
pub(super) use swap::{Splice, bring_back, discard, displace, evict, is_copy};

/// The one write that needs no proof: it takes our own gate out when the journal is what is broken.
pub fn replace_unjournalled(path: &std::path::Path, content: Option<&[u8]>) -> std::io::Result<()> {
    replace(path, content)
}
