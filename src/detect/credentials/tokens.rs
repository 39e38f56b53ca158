//! Tokens that their issuers made recognisable. Most shapes are facts from gitleaks' rule set.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::looks_random;
use crate::detect::built_in;

/// No token is shorter. Most notes have no word this long, and then nothing is compiled.
const MIN_LENGTH: usize = 20;
const PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- gloas- glcbt- glft- \
    glffct- glimt- glagent- glsoat- GR1348941 sk- sk_live_ rk_live_ sk_prod_ rk_prod_ sk_test_ rk_test_ whsec_ \
    xoxa- xoxb- xoxe- xoxe. xoxo- xoxp- xoxr- xoxs- xapp- npm_ hf_ api_org_ pypi- rubygems_ CLOJARS_ AIza ya29. \
    GOCSPX- dop_v1_ doo_v1_ dor_v1_ shpat_ shpca_ shppa_ shpss_ sbp_ sb_secret_ gsk_ xai- pplx- SG. xkeysib- \
    AGE-SECRET-KEY-1 ops_eyJ ATATT3 AKCp ABSK LTAI p8e- dapi dp.pt. dp.st. dt0c01. glc_ glsa_ eyJrIjoi hvs. hvb. \
    HRKU- lin_api_ NRAK- NRII- ntn_ pscale_tkn_ pscale_oauth_ pscale_pw_ PMAK- pnu_ pul- rdme_ sntrys_ sntryu_ \
    sgp_ squ_ sqp_ sqa_ sq0atp- sha256~ shippo_live_ tk-us- tskey- fo1_ fm2_ pat. sat. sk.eyJ v1.0-";

static BY_PREFIX: LazyLock<Vec<&str>> = LazyLock::new(|| PREFIXES.split(' ').collect());
/// AWS, JSON Web Tokens, Azure, Terraform, Airtable, Telegram, Discord, Mailchimp, webhooks, and a PEM
/// private key that was encoded once more, as in a kubeconfig.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"(?-u)\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
        r"|\beyJ[\w-]{8,}\.[\w-]*\.[\w-]{8,}(?:\.[\w-]{8,})*",
        r"|[\w~.]{3}\dQ~[\w~.-]{30,}[\w~-]",
        r"|\b\w+\.atlasv1\.[\w=-]{20,}",
        r"|\bpat\w{14}\.[a-f0-9]{32,}",
        r"|\d{5,}:AA[\w-]{30,}",
        r"|\b[MNO][\w-]{22,}\.[\w-]{6}\.[\w-]{27,}",
        r"|\b[a-f0-9]{32}-us\d+\b",
        r"|(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord\.com/api/webhooks)/[\w/-]{40,}",
        r"|LS0tLS1CRUdJTi\w{0,16}(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)[\w+/=]{40,}",
    ))
});

pub fn warm_up() {
    LazyLock::force(&SHAPES);
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let is_inside = |letter: char| letter.is_ascii_alphanumeric() || "_-.+/=~:".contains(letter);
    let mut found = Vec::new();
    for word in text.split(|letter| !is_inside(letter)).filter(|word| word.len() >= MIN_LENGTH) {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let is_escaped = text[..start].ends_with('\\');
        let spans = SHAPES.find_iter(word).map(|token| token.range()).chain(prefixed(word, is_escaped));
        found.extend(spans.map(|span| start + span.start..start + span.end));
    }
    found
}

/// What follows the issuer's prefix, if the value starts with one.
pub fn after_prefix(value: &str) -> Option<&str> {
    BY_PREFIX.iter().chain(&["AKIA", "ASIA"]).find_map(|prefix| value.strip_prefix(prefix))
}

/// A token runs to the end of its word, since many have dots or Base64 signs in them.
fn prefixed(word: &str, is_escaped: bool) -> Option<Range<usize>> {
    let word = word.trim_end_matches(['.', ':']);
    let starts_name = |&at: &usize| {
        at == usize::from(is_escaped) || at == 0 || !word.as_bytes()[at - 1].is_ascii_alphanumeric()
    };
    let start = (0..word.len()).filter(starts_name).find(|&at| {
        let rest = &word[at..word.len().min(at + 256)];
        BY_PREFIX.iter().filter_map(|prefix| rest.strip_prefix(prefix)).any(is_body)
    })?;
    Some(start..word.len())
}

/// Names such as "npm_config_registry_address" share the prefixes.
fn is_body(rest: &str) -> bool {
    let first = rest.split(['.', ':', '=']).next().unwrap_or_default();
    let longest = first.split(['-', '_', '/']).map(str::len).max().unwrap_or(0);
    first.len() >= MIN_LENGTH && (longest >= 16 || looks_random(first) && is_dense(first))
}

/// Dates and versions put a few digits into a name, but far fewer changes than a token has.
fn is_dense(word: &str) -> bool {
    crate::text::kind_changes(word) * 3 >= word.len()
}
