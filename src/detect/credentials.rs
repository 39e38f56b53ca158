//! Recognises keys, tokens and passwords, to keep them out of memory and off the screen.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Family, Finding, built_in};
use crate::catalog::Layer;

const MASK: &str = "[masked]";
const PLACEHOLDERS: [&str; 7] = ["xxxx", "your", "placeholder", "changeme", "redacted", "****", "..."];

/// Formats that their issuers made recognisable.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[ \r\n]|\\n)*[A-Za-z0-9+/]{16}",
        r"[A-Za-z0-9+/=\\\r\n ]*(?:-----END [A-Z ]*-----)?",
        r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"|\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|whsec_|xox[abeprs]-|xapp-|npm_|hf_",
        r"|pypi-|AIza|ya29\.|GOCSPX-|dop_v1_|shpat_|sbp_|gsk_|SG\.)[A-Za-z0-9_-]{20,}",
        r"|\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
    ))
});

/// Values that only their label marks as secret. The value is the one group that matches.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r#"(?i-u:passw(?:or)?d|passphrase|secret|token|(?:api|access|secret|private)[_ -]?key)"#,
        r#"["'`*]* ?(?:[:=]| is )[ *]*["'`]?([!#-&(-+\--:<-_a-~]{4,})"#,
        r#"|(?:密碼|密码|金鑰|密钥) ?[:：是為为] ?["'`]?([!#-&(-+\--:<-_a-~]{4,})"#,
        r"|--(?:password|token|api-key|secret) ([!-,.-~][!-~]*)",
        r"|(?:Bearer|Authorization: (?:Basic|token)) ([A-Za-z0-9._~+/=-]{8,})",
        r"|://[A-Za-z0-9._%-]*:([!-.0-?A-~]+)@",
        r"|(?: -u| --user) [A-Za-z0-9._-]+:([A-Za-z!#-&][!-~]*)",
    ))
});

pub fn warm_up() {
    LazyLock::force(&TOKEN);
    LazyLock::force(&LABELLED);
}

/// What to mask, in order. This is more than [`find`] reports, since hiding a harmless word costs little.
pub fn credential_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = tokens(text).chain(labelled(text)).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

/// `text` with every credential replaced by a mask.
pub fn mask_credentials(text: &str) -> Cow<'_, str> {
    let spans = credential_spans(text);
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::new();
    let mut end = 0;
    for span in spans {
        masked += &text[end..span.start];
        masked += MASK;
        // Callers show text line by line, so the count of lines must not change.
        masked.extend(text[span.clone()].matches('\n'));
        end = span.end;
    }
    Cow::Owned(masked + &text[end..])
}

/// The first credential in `text` that `old`, the line which it replaces, did not have.
pub fn find(text: &str, old: &str, layer: Layer) -> Option<Finding> {
    let labelled = labelled(text).filter(|span| looks_random(&text[span.clone()]));
    let span = tokens(text).chain(labelled).find(|span| {
        let value = &text[span.clone()];
        let lower = value.to_ascii_lowercase();
        !old.contains(value) && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
    })?;
    let reason = "This looks like a key or password, and memory is sent with every prompt.";
    (layer == Layer::Memory).then(|| Finding::hold(Family::Credential, span, reason))
}

fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Names such as "npm_config_registry_address" share the prefixes.
    let is_name = |token: &str| {
        let mut words = token.split(['-', '_']);
        words.all(|word| word.len() < 16 && word.bytes().all(|b| b.is_ascii_lowercase()))
    };
    let found = TOKEN.find_iter(text);
    found.filter(move |token| !is_name(token.as_str())).map(|token| token.range())
}

fn labelled(text: &str) -> impl Iterator<Item = Range<usize>> {
    LABELLED.captures_iter(text).filter_map(|groups| {
        let value = groups.iter().skip(1).flatten().next()?;
        let is_reference = value.as_str().starts_with(['$', '<', '{', '[']);
        let label = &text[groups.get_match().start()..value.start()];
        let is_prose = label.contains(" is ") || label.ends_with(": ") || label == "Bearer ";
        let is_word = !value.as_str().contains(|c: char| c.is_ascii_digit());
        (!(is_reference || is_prose && is_word)).then(|| value.range())
    })
}

/// Whether `value` moves between letters and digits as generated secrets do and names do not.
fn looks_random(value: &str) -> bool {
    let kind = |b: &u8| (b.is_ascii_digit(), b.is_ascii_uppercase());
    let pairs = value.as_bytes().windows(2);
    let changes = pairs.filter(|pair| kind(&pair[0]) != kind(&pair[1])).count();
    value.len() >= 12
        && changes >= 6
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(['(', '<', '{'])
}
