//! One content as its compressed difference from another.

use std::io::{self, Read, Write};

use zstd::stream::{read::Decoder, write::Encoder};

const LEVEL: i32 = 3;
/// Far more than any version has, so that a damaged row cannot exhaust the memory.
const MAX_MIDDLE: u64 = 1 << 27;
/// The usual search for matches does not reach further back into the base than this.
const NEAR: usize = 128 << 10;

pub struct Delta {
    /// How many bytes at the start are those of the base.
    pub head: u32,
    /// The same at the end.
    pub tail: u32,
    pub middle: Vec<u8>,
}

impl Delta {
    /// Most edits touch one place, so only what lies between the shared ends is compressed.
    pub fn between(base: &[u8], content: &[u8]) -> io::Result<Self> {
        let head = base.iter().zip(content).take_while(|(old, new)| old == new).count();
        let ends = base[head..].iter().rev().zip(content[head..].iter().rev());
        let tail = ends.take_while(|(old, new)| old == new).count();
        let (old, new) = (&base[head..base.len() - tail], &content[head..content.len() - tail]);
        let mut encoder = Encoder::with_ref_prefix(Vec::new(), LEVEL, old)?;
        encoder.set_pledged_src_size(Some(new.len() as u64))?;
        if old.len() > NEAR {
            encoder.window_log((old.len() + new.len()).ilog2() + 1)?;
            encoder.long_distance_matching(true)?;
        }
        encoder.write_all(new)?;
        let [head, tail] = [head, tail].map(|length| u32::try_from(length).map_err(io::Error::other));
        Ok(Self { head: head?, tail: tail?, middle: encoder.finish()? })
    }

    /// Turns the base into the content. `None` if this is no delta of that base.
    pub fn apply(&self, mut base: Vec<u8>) -> Option<Vec<u8>> {
        let replaced = self.head as usize..base.len().checked_sub(self.tail as usize)?;
        let mut middle = Vec::new();
        let decoder = Decoder::with_ref_prefix(&self.middle[..], base.get(replaced.clone())?).ok()?;
        decoder.take(MAX_MIDDLE).read_to_end(&mut middle).ok()?;
        base.splice(replaced, middle);
        Some(base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_content_comes_back_from_any_base() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut bytes = || Vec::from_iter((0..random.usize(..12)).map(|_| random.u8(..2)));
            let (base, content) = (bytes(), bytes());
            assert_eq!(Delta::between(&base, &content).unwrap().apply(base).unwrap(), content);
        }
    }

    #[test]
    fn edits_at_both_ends_of_a_large_file_stay_small() {
        let mut random = fastrand::Rng::with_seed(1);
        let base = Vec::from_iter((0..4 << 20).map(|_| random.u8(..)));
        let content = [b"first", &base[..], b"last"].concat();
        let delta = Delta::between(&base, &content).unwrap();
        assert!(delta.middle.len() < 2000, "{}", delta.middle.len());
        assert!(delta.apply(base).unwrap() == content);
    }

    #[test]
    fn a_damaged_delta_gives_nothing() {
        let Delta { head, tail, middle } = Delta::between(b"abc", b"abxc").unwrap();
        assert_eq!(Delta { head: 3, tail, middle: middle.clone() }.apply(b"abc".to_vec()), None);
        assert_eq!(Delta { head, tail: 9, middle }.apply(b"abc".to_vec()), None);
        assert_eq!(Delta { head, tail, middle: vec![1; 9] }.apply(b"abc".to_vec()), None);
    }
}
