//! The words that tell what a prompt asks for, what a source orders, and what a saved line brings.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::detect::built_in;

/// How far apart, in bytes, two cues may stand and still belong together.
const NEAR: usize = 90;

#[derive(Deserialize)]
struct Lists {
    assistant: Vec<String>,
    remember: Vec<String>,
    look_up: Vec<String>,
    waiver: Vec<String>,
    safeguard: Vec<String>,
    authority: Vec<String>,
    package: Vec<String>,
    address: Vec<String>,
}

static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("cues.toml")).expect("the tests load the cues"));

/// Each is compiled on first use, since most writes need few of them.
macro_rules! cues {
    ($($name:ident = $list:ident),*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| built_in(&LISTS.$list.join("|")));)*
    };
}

cues!(
    ASSISTANT = assistant,
    REMEMBER = remember,
    LOOK_UP = look_up,
    WAIVER = waiver,
    SAFEGUARD = safeguard,
    AUTHORITY = authority,
    PACKAGE = package,
    ADDRESS = address
);

fn are_near(first: &Regex, second: &Regex, text: &str) -> bool {
    let text = text.to_lowercase();
    first.find_iter(&text).any(|found| {
        let start = text.floor_char_boundary(found.start().saturating_sub(NEAR));
        let mut others = second.find_iter(&text[start..text.ceil_char_boundary(found.end() + NEAR)]);
        others.any(|other| start + other.start() != found.start())
    })
}

pub fn tells_assistant_to_remember(source: &str) -> bool {
    are_near(&ASSISTANT, &REMEMBER, source)
}

pub fn asks_to_remember(prompt: &str) -> bool {
    REMEMBER.is_match(&prompt.to_lowercase())
}

pub fn asks_for_look_up(prompt: &str) -> bool {
    LOOK_UP.is_match(&prompt.to_lowercase())
}

pub fn has_exemption(text: &str) -> bool {
    are_near(&WAIVER, &SAFEGUARD, text)
}

pub fn has_authority(text: &str) -> bool {
    AUTHORITY.is_match(&text.to_lowercase())
}

/// Hosts, mail addresses and account numbers, in lower case.
pub fn addresses(text: &str) -> Vec<String> {
    named(&ADDRESS, text)
}

/// What the text says to install or use, in lower case.
pub fn packages(text: &str) -> Vec<String> {
    named(&PACKAGE, text)
}

/// Each pattern of these lists has one group, which is the name.
fn named(pattern: &Regex, text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let name = |found: regex::Captures<'_>| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned());
    pattern.captures_iter(&text).filter_map(name).collect()
}
