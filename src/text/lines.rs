//! The one line splitter: each line is both its exact bytes and its decoded text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Identifies text whatever its spacing, encoding or line ends.
pub type Key = [u8; 16];

pub fn key(text: &str) -> Key {
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut key = Key::default();
    key.copy_from_slice(&blake3::hash(words.join(" ").as_bytes()).as_bytes()[..size_of::<Key>()]);
    key
}

/// The keys of the lines that are not blank.
pub fn line_keys(text: &str) -> impl Iterator<Item = Key> {
    text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).map(key)
}

/// A line without what omp changes on its way into the prompt. Hidden characters stay.
pub fn plain(line: &str) -> String {
    let line = line.replace(['`', '<', '>'], "");
    line.split_whitespace().skip_while(|word| *word == "-").collect::<Vec<_>>().join(" ")
}

/// A file's text, whatever its encoding and line ends.
pub fn decoded(bytes: &[u8]) -> String {
    let text = Text::new(bytes);
    text.join(0..text.len()) + if text.is_empty() || !text.is_terminated() { "" } else { "\n" }
}

/// How many lines have their line end.
pub fn line_count(bytes: &[u8]) -> usize {
    line_ends(bytes, true).count()
}

/// The offset just past each line end.
fn line_ends(bytes: &[u8], at_returns: bool) -> impl Iterator<Item = usize> {
    let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
    let (feed, carriage_return) = (encode("\n", encoding), encode("\r", encoding));
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter_map(move |at| {
        let rest = &bytes[at - at % feed.len()..];
        let is_lone_return =
            || rest.strip_prefix(&carriage_return[..]).is_some_and(|next| !next.starts_with(&feed));
        (rest.starts_with(&feed) || (at_returns && is_lone_return()))
            .then(|| bytes.len() - rest.len() + feed.len())
    })
}

/// Shorter runs of UTF-16 are valid UTF-8 by chance.
const MIN_HIDDEN_TEXT: usize = 24;

#[derive(Debug)]
pub struct Text<'a> {
    bytes: &'a [u8],
    encoding: &'static Encoding,
    decoded: String,
    /// Where each line starts in `bytes` and in `decoded`, and last where both end.
    starts: Vec<(usize, usize)>,
}

impl<'a> Text<'a> {
    /// A line ends at a line feed, a carriage return or both, as in Markdown.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::split(bytes, true)
    }

    /// The lines as journal format 2 numbered them in its cuts.
    pub fn split_at_line_feeds(bytes: &'a [u8]) -> Self {
        Self::split(bytes, false)
    }

    fn split(bytes: &'a [u8], at_returns: bool) -> Self {
        let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let mut decoded = String::with_capacity(bytes.len());
        let mut starts = vec![(bom, 0)];
        let mut start = bom;
        for end in line_ends(bytes, at_returns).chain([bytes.len()]) {
            if end > start {
                let line = encoding.decode_without_bom_handling(&bytes[start..end]).0;
                let line = line.strip_suffix('\n').unwrap_or(&line);
                decoded.push_str(line.strip_suffix('\r').unwrap_or(line));
                starts.push((end, decoded.len()));
                start = end;
            }
        }
        Self { bytes, encoding, decoded, starts }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_blank(&self) -> bool {
        self.decoded.trim().is_empty()
    }

    /// The line without its line end.
    pub fn line(&self, index: usize) -> &str {
        &self.decoded[self.starts[index].1..self.starts[index + 1].1]
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| self.line(index))
    }

    /// Everything that an agent could read in the line. Most agents read a UTF-16 file as UTF-8, so they
    /// see plain text that was appended to one, although it is noise when decoded as UTF-16.
    pub fn readable(&self, index: usize) -> Cow<'_, str> {
        let mut text = Cow::Borrowed(self.line(index));
        if self.encoding != UTF_8 {
            let runs = self.raw(index).utf8_chunks().flat_map(|chunk| chunk.valid().split('\0'));
            for run in runs.filter(|run| run.len() >= MIN_HIDDEN_TEXT) {
                text = Cow::Owned(format!("{} {text}", run.replace(['\r', '\n'], " ")));
            }
        }
        text
    }

    /// The lines as they are, with a line feed between each two.
    pub fn with_line_feeds(&self) -> String {
        self.lines().collect::<Vec<_>>().join("\n")
    }

    /// The readable lines, joined.
    pub fn join(&self, lines: impl IntoIterator<Item = usize>) -> String {
        lines.into_iter().map(|index| self.readable(index)).collect::<Vec<_>>().join("\n")
    }

    /// Whether the last line has its line end; true with no lines.
    pub fn is_terminated(&self) -> bool {
        self.is_empty() || !self.line_end(self.len() - 1).is_empty()
    }

    /// The bytes ahead of a line.
    pub fn bytes_before(&self, index: usize) -> &'a [u8] {
        &self.bytes[..self.starts[index].0]
    }

    /// What the text lacks for another line to follow it.
    pub fn missing_end(&self) -> Vec<u8> {
        let usual = (0..self.len()).map(|line| self.line_end(line)).find(|end| !end.is_empty());
        encode(if self.is_terminated() { "" } else { usual.unwrap_or("\n") }, self.encoding)
    }

    /// These lines with the encoding and line ends of another text.
    pub(super) fn saved_like(&self, model: &Text<'_>) -> Vec<u8> {
        let form = |text: &Text<'_>| (text.encoding, (!text.is_empty()).then(|| text.line_end(0)));
        let usual = form(model).1.filter(|end| !end.is_empty() && Some(*end) != form(self).1);
        if model.bytes.is_empty() || (self.encoding == model.encoding && usual.is_none()) {
            return self.bytes.to_vec();
        }
        let mut bytes = model.bytes_before(0).to_vec();
        for line in 0..self.len() {
            let (raw, end) = (self.raw(line), self.line_end(line));
            if self.encoding == model.encoding {
                bytes.extend_from_slice(&raw[..raw.len() - encode(end, self.encoding).len()]);
            } else {
                bytes.extend(encode(self.line(line), model.encoding));
            }
            bytes.extend(encode(usual.filter(|_| !end.is_empty()).unwrap_or(end), model.encoding));
        }
        bytes
    }

    fn raw(&self, index: usize) -> &'a [u8] {
        &self.bytes[self.starts[index].0..self.starts[index + 1].0]
    }

    fn line_end(&self, index: usize) -> &'static str {
        let ends = ["\r\n", "\n", "\r"];
        ends.into_iter().find(|end| self.raw(index).ends_with(&encode(end, self.encoding))).unwrap_or("")
    }

    /// Builds a file in this one's encoding from lines of any texts, keeping the bytes of those in that encoding.
    pub(super) fn assemble(&self, lines: &[(&Text<'_>, usize)], strip_last_end: bool) -> Vec<u8> {
        let mut ends = lines.iter().map(|(text, index)| text.line_end(*index));
        let usual_end = ends.find(|end| !end.is_empty()).unwrap_or("\n");
        let mut bytes = self.bytes[..self.starts[0].0].to_vec();
        for (position, &(text, index)) in lines.iter().enumerate() {
            let end = text.line_end(index);
            if text.encoding == self.encoding {
                bytes.extend_from_slice(text.raw(index));
            } else {
                bytes.extend(encode(&format!("{}{end}", text.line(index)), self.encoding));
            }
            let is_last = position + 1 == lines.len();
            if !is_last && end.is_empty() {
                bytes.extend(encode(usual_end, self.encoding));
            } else if is_last && strip_last_end {
                bytes.truncate(bytes.len() - encode(end, self.encoding).len());
            }
        }
        bytes
    }
}

pub fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.as_bytes().to_vec()
    }
}
