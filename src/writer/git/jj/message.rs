//! Picks fields out of the protocol buffers in which jj keeps its state.

use std::path::Path;

use crate::writer::small_file;

/// A message, or the bytes of a string. Reading ends at the first field that is malformed.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn number(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

impl Message {
    pub fn read(file: &Path) -> Option<Self> {
        small_file::read_whole(file).map(Self)
    }

    fn values(&self, field: u64) -> impl Iterator<Item = Value<'_>> {
        let mut rest = &self.0[..];
        let all = std::iter::from_fn(move || {
            let (tag, first) = (number(&mut rest)?, number(&mut rest)?);
            let value = match tag & 7 {
                0 => Value::Number(first),
                2 => Value::Bytes(rest.split_off(..usize::try_from(first).ok()?)?),
                _ => return None,
            };
            Some((tag >> 3, value))
        });
        all.filter(move |(found, _)| *found == field).map(|(_, value)| value)
    }

    pub fn all(&self, field: u64) -> impl Iterator<Item = Self> {
        self.values(field).filter_map(|value| match value {
            Value::Bytes(bytes) => Some(Self(bytes.to_vec())),
            Value::Number(_) => None,
        })
    }

    /// Follows nested fields. One that is missing is empty, as in any protocol buffer.
    pub fn get(&self, path: &[u64]) -> Self {
        let Some((first, rest)) = path.split_first() else { return self.clone() };
        self.all(*first).next().unwrap_or_default().get(rest)
    }

    pub fn is_set(&self, field: u64) -> bool {
        self.values(field).any(|value| matches!(value, Value::Number(1)))
    }
}
