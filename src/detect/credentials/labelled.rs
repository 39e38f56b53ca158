//! Values that only their label, option or place in an address marks as secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::looks_random;
use crate::detect::built_in;
use crate::text::{is_generated, kind_changes};

const MAX_VALUE: usize = 4096;
/// Words of notes about passwords. A value that has one is a description, not a password.
const PROSE: &str = "a an the and or not no none in on of to for from with by at as is are be was it its this that \
    via per see ask use uses same must should only never always each every all any when if than least my our \
    set sent kept read stored saved hashed required optional needed empty blank null true false string text \
    unknown unset unchanged missing hidden masked default example password passwords passphrase secret token \
    user users admin env environment variable file vault keychain manager prompt login reset field input type \
    min max minimum maximum length long char chars characters digits letters words random generated encrypted \
    rotated expired mandatory incorrect configured configurable automatically auto case sensitive postgres \
    bcrypt scrypt argon2 argon2id pbkdf2 sha1 sha256 sha512 md5 base64 aes256 utf8 1password oauth2 2fa";

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"(?:(?i-u:(pass(?:word|wd|phrase|code)?|pwd?)|(secret|token|(?:api|access|private|account)[_ -]?key)",
        r"|key|pat|auth(?:orization)?|credentials?|cookie)(?:_[A-Z0-9]+)*",
        r"|(密碼|密码|密語|口令|通行碼)|(金鑰|密鑰|密钥|權杖|令牌))",
        r#"[\\"'`*]*(?:( (?:for|of|on|to) (?:[-.@/0-9A-Za-z_]+ ){0,5}?[-.@/0-9A-Za-z_]+| ?\([ -(*-~]+\)|（[^）\n]+）)?"#,
        r#"[ *]*(=>|:=|[:=：|→]| is:? | is now | is:?(?mR:$)|(?:改|設定?)?[是為为][:：]?|\\?", ?\\?")| )[ \t*]*"#,
    ))
});
/// In each branch, the one group is the secret.
static PLACED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"(?-u)(?:[Bb]earer|[Aa]uthorization: (?:Basic|[Tt]oken)) ([\w.~+/=-]{8,})",
        r"|://[\w.%+-]*:([!#-.0-~]+)@",
        // A password may have a slash. After a port, a slash starts the path.
        r"|://[\w.%+-]*:(\d*[A-Za-z][\w!#%&*+=.-]*/[\w!#%&*+=./-]*\w)@",
        // The connection strings of Go's MySQL driver and of Oracle.
        r"|\w:([!#-&(-9;-~]+)@(?:tcp|unix)\(",
        r"|\w/([\w!#%&*+=-]{6,})@(?://)?[A-Za-z][\w.-]*:1521\b",
        r"|<\w*(?i:password|passphrase|secret|token)>([!-;=-~]{4,})</",
        r#"|[ "](?:-u|--user)(?: |=|",")["']?[\w.@-]+:([A-Za-z!#-&][!#-&(-~]*)"#,
        r#"|(?:sshpass -p ?|mysql\w* (?:[!-~]+ )*?-p|redis-cli (?:[!-~]+ )*?-a )["']?([!#-&(-~]{4,})"#,
    ))
});

pub fn warm_up() {
    LazyLock::force(&LABEL);
    LazyLock::force(&PLACED);
}

/// The values to mask, each with whether it is surely a credential.
pub fn find(text: &str) -> Vec<(Range<usize>, bool)> {
    // Most text has none of these, which spares compiling the patterns.
    let lower = text.to_ascii_lowercase();
    let mentions = |words: &str| words.split(',').any(|word| lower.contains(word));
    let mut found = Vec::new();
    if mentions("pass,pw,secret,token,key,pat,auth,credential,cookie,密,口令,通行碼,金鑰,權杖,令牌")
    {
        let mut at = 0;
        while let Some(label) = LABEL.captures_at(text, at) {
            found.extend(value_after(text, &label));
            // The words that say what it is for may be another label.
            at = label.get(5).map_or(label.get_match().end(), |purpose| purpose.start());
        }
    }
    if mentions("bearer ,authorization,@,</,-u,sshpass,mysql,redis-cli") {
        let values = PLACED.captures_iter(text).filter_map(|groups| groups.iter().skip(1).flatten().next());
        for value in values.filter(|value| !is_reference(value.as_str())) {
            let is_word = !value.as_str().contains(|c: char| c.is_ascii_digit()) && value.len() < 20;
            if !(is_word && lower[..value.start()].ends_with("bearer ")) {
                let is_sure = looks_random(value.as_str()) || is_password(value.as_str(), false);
                found.push((value.range(), is_sure));
            }
        }
    }
    found
}

fn value_after(text: &str, groups: &Captures<'_>) -> Option<(Range<usize>, bool)> {
    let (label, separator) = (groups.get_match(), groups.get(6).map_or(" ", |sign| sign.as_str()));
    let is_name_letter = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let head = &text[text.ceil_char_boundary(label.start().saturating_sub(64))..label.start()];
    let prefix = &head[head.trim_end_matches(is_name_letter).len()..];
    let name = label.as_str().split(|c| !is_name_letter(c)).next().unwrap_or_default();
    let is_option = prefix.starts_with('-') && groups.get(5).is_none();
    let is_variable = prefix.ends_with('_') && !name.contains(char::is_lowercase) && separator == "=";
    // Alone, a short label such as "pass" or "key" is an ordinary word, or the end of one.
    let is_short = groups.get(1).map_or(groups.get(2).is_none() && !name.is_empty(), |word| word.len() <= 4);
    if is_short && prefix.ends_with(char::is_alphabetic) && name.starts_with(char::is_lowercase) {
        return None;
    }
    let is_named = !is_short || is_option || is_variable;
    let names_password = groups.get(1).or(groups.get(3)).is_some();
    let is_listed = separator.contains(',');
    let is_loose = separator == " " || separator == "|" || is_listed;
    let is_assigned = is_option || separator == "=" && is_named;

    let rest = &text[label.end()..text.floor_char_boundary(label.end() + MAX_VALUE)];
    let is_next_line = matches!(separator, ":" | " is" | " is:") && rest.starts_with(['\r', '\n']);
    let rest_start = if is_next_line { rest.trim_start_matches(['\r', '\n', ' ', '>']) } else { rest };
    let (opening, quoted) = match is_listed {
        true => (0, rest.split('"').next().map(|value| value.trim_end_matches('\\'))),
        false => quoted(rest_start),
    };
    let unquoted = &rest_start[opening..];
    let phrase =
        (names_password && is_named && !is_next_line).then(|| phrase(quoted.unwrap_or(unquoted), is_loose));
    let (phrase, word) = (phrase.flatten(), word(unquoted, names_password && !is_assigned));
    let value = phrase.or(quoted.filter(|value| is_assigned || !is_prose(value))).unwrap_or(word);
    if value.len() < 4 || is_reference(value) || is_option && value.starts_with('-') {
        return None;
    }
    let is_sure = if names_password && (is_loose && !is_option || is_next_line || !is_named) {
        phrase.is_some()
            || is_password(value, false) && kind_changes(value) >= 3 && !value.contains(['/', '-'])
    } else if names_password {
        phrase.is_some() || is_password(value, quoted.is_some() || is_assigned) || looks_random(value)
    } else if is_named && (!is_loose || is_option) {
        looks_random(value)
    } else {
        is_generated(value) && looks_random(value) && (is_named || !is_loose)
    };
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_doubtful =
        is_named && !is_loose && !is_next_line && (has_digit || quoted.is_some() && !is_prose(value));
    let is_prose_option = separator == " " && is_prose(value);
    let start = label.end() + rest.len() - unquoted.len();
    (is_sure || is_doubtful || is_assigned && !is_prose_option || !is_loose && looks_random(value))
        .then_some((start..start + value.len(), is_sure))
}

/// The length of an opening quote, and what it encloses if it closes on the same line.
fn quoted(rest: &str) -> (usize, Option<&str>) {
    let quotes =
        [("\\\"", "\\\""), ("\"", "\""), ("'", "'"), ("`", "`"), ("「", "」"), ("『", "』"), ("“", "”")];
    let Some((open, close)) = quotes.into_iter().find(|(open, _)| rest.starts_with(open)) else {
        return (0, None);
    };
    let inside = rest[open.len()..].split_once(close).map(|(inside, _)| inside);
    // A command must stay in sight, and a quote that is followed by a space or comma closes something else.
    let is_value =
        |inside: &&str| !inside.contains('\n') && !inside.contains("$(") && !inside.starts_with([' ', ',']);
    (open.len(), inside.filter(is_value))
}

/// A password in prose may have any sign in it. Elsewhere, these start the next field or command.
fn word(rest: &str, has_any_sign: bool) -> &str {
    let ends = |c: char| !c.is_ascii_graphic() || "\"`".contains(c) || !has_any_sign && "',;|".contains(c);
    let word = rest.split(ends).next().unwrap_or_default();
    let word = ["$(", "&&", "\\n"].iter().fold(word, |word, end| word.split(end).next().unwrap_or_default());
    word.trim_end_matches(['.', ',', ';', ':', ')', '\\', '\'']).trim_end_matches("**")
}

/// An app password in groups of four, or a passphrase that fills its clause.
fn phrase(rest: &str, is_loose: bool) -> Option<&str> {
    let is_group = |word: &&str| word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let clause = rest.split(|c: char| !c.is_ascii_alphanumeric() && !" -".contains(c)).next()?.trim_end();
    let groups = clause.split([' ', '-']).take_while(is_group).count();
    if groups >= 4 && !is_prose(&clause[..19]) {
        return Some(&clause[..groups * 5 - 1]);
    }
    let clause = [" - ", " for ", " and ", " on "]
        .iter()
        .fold(clause, |part, end| part.split(end).next().unwrap_or(part));
    let is_phrase = (4..=24).contains(&clause.split(' ').count()) && !clause.contains('-');
    (!is_loose && is_phrase && !is_prose(clause)).then_some(clause)
}

/// `is_literal` says that quotes or code mark it as a value, so that a plain word counts too.
fn is_password(value: &str, is_literal: bool) -> bool {
    let has = |test: fn(&char) -> bool| value.chars().any(|c| test(&c));
    let has_sign = value.trim_end_matches(['!', '?', '*']).contains(['!', '@', '#', '$', '%', '^', '&', '*']);
    let is_code =
        value.contains('(') && !has_sign || value.contains("://") || value.starts_with(['/', '~', '.', '@']);
    let is_variable = value.contains('_') && !has(char::is_ascii_lowercase);
    if value.len() < 6 || is_code || is_variable {
        return false;
    }
    if !has(char::is_ascii_alphabetic) {
        return value.chars().all(|c| c.is_ascii_digit());
    }
    let is_plain = !value.contains(['.', '_', '/', ':', '[']) && value.is_ascii();
    let is_long_word = !has(char::is_ascii_uppercase) && value.len() >= if is_literal { 8 } else { 16 };
    let is_words = value.split('-').count() >= 4 || is_long_word && !value.contains('-');
    has_sign && kind_changes(value) > 0
        || !is_prose(value)
            && (has(char::is_ascii_digit) && (is_plain || kind_changes(value) >= 4) || is_plain && is_words)
}

fn is_prose(value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| PROSE.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}

/// A variable, a template's gap, or something that is masked already.
fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| {
        name.starts_with(['{', '('])
            || name.starts_with("env:")
            || name.starts_with(char::is_alphabetic) && kind_changes(name) <= 2
            || !name.contains(char::is_lowercase)
    };
    value.starts_with(['<', '{', '['])
        || value.starts_with("***")
        || value.strip_prefix('$').is_some_and(is_variable)
}
