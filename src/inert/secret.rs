//! One known credential: finding it, and redacting it.

use std::io::{self, Read};

use aho_corasick::AhoCorasick;
use anyhow::{Result, ensure};
use serde_json::Value;

/// Anything shorter would match ordinary words.
const MIN_BYTES: usize = 8;

/// A credential, in each form in which it can be stored. It has no `Debug`, so that nothing prints it.
pub struct Secret(AhoCorasick);

impl Secret {
    /// Each line counts by itself, so that a private key is found whatever its line ends.
    pub fn new(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut forms = Vec::new();
        for line in lines.filter(|line| line.len() >= MIN_BYTES && !line.starts_with("-----")) {
            let quoted = Value::from(line).to_string();
            forms.push(line.as_bytes().to_vec());
            forms.push(quoted.as_bytes()[1..quoted.len() - 1].to_vec());
            forms.push(line.encode_utf16().flat_map(u16::to_le_bytes).collect());
            forms.push(line.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        ensure!(!forms.is_empty(), "a credential to purge must be at least {MIN_BYTES} bytes long");
        Ok(Self(AhoCorasick::new(forms)?))
    }

    pub fn is_in(&self, content: impl AsRef<[u8]>) -> bool {
        self.0.is_match(content.as_ref())
    }

    /// Where each copy starts in a stream of any size, and how long it is.
    pub fn places_in(&self, stream: impl Read) -> io::Result<Vec<(u64, usize)>> {
        self.0.stream_find_iter(stream).map(|found| found.map(|at| (at.start() as u64, at.len()))).collect()
    }

    /// Stars of the same length keep every line, offset and encoding as it was.
    pub fn redacted(&self, content: &[u8]) -> Vec<u8> {
        let mut redacted = content.to_vec();
        for found in self.0.find_overlapping_iter(content) {
            redacted[found.range()].iter_mut().filter(|byte| **byte != 0).for_each(|byte| *byte = b'*');
        }
        redacted
    }

    pub fn redact(&self, text: &mut String) {
        if self.is_in(&text) {
            *text = String::from_utf8_lossy(&self.redacted(text.as_bytes())).into_owned();
        }
    }

    pub fn redact_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact(text),
            Value::Array(values) => values.iter_mut().for_each(|value| self.redact_strings(value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.redact_strings(value)),
            _ => {}
        }
    }
}
