//! Values that only stand for a credential: sample keys from documentation, and blanks to fill in.

use super::tokens;

const MARKS: [&str; 7] = ["xxxx", "your", "placeholder", "changeme", "redacted", "****", "..."];
/// The ends of keys that their issuers print in their documentation: Stripe, GitHub, jwt.io and Azure's emulators.
const PUBLISHED: [&str; 8] = [
    "4eC39HqLyjWDarjtT1zdp7dc",
    "BQokikJOvBiI2HlWgH4olfQ2",
    "16C7e42F292c6912E7710c838347Ae178B4a",
    "SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV_adQssw5c",
    "KMUFsIDTnFmyG3nMiGM6H9FNFUROf3wh7SmqJp-QV30",
    "dozjgNryP4J3jVmNHl0w5N_XgL0n3I9PlFUP0THsR8U",
    "K1SZFPTOtr/KBHBeksoGMGw==",
    "nqyMsEcaGQy67XIw/Jw==",
];
/// What a blank calls the secret, in English, French, Spanish, Portuguese, Italian, German, Dutch, the Nordic and
/// Slavic languages, Turkish, Indonesian, Vietnamese and Chinese.
const NOUNS: &str = "password passphrase key token secret motdepasse mdp cle clef jeton contrasena clave llave senha \
    chave chiave passwort kennwort schluessel schlussel wachtwoord sleutel losenord passord adgangskode salasana \
    haslo klucz heslo parol parola sifre anahtar katasandi kunci matkhau mima miyao";
/// "Your", "here" and "insert" in the same languages.
const POINTERS: &str = "here insert enter paste replace votre ton ta ici tu su aqui sua seu tua tuo qui dein deine \
    ihr ihre hier jouw uw je ditt din dit twoje twoj tutaj vase vash tvoj buraya anda disini cuaban nide";
/// No word that people put in a blank is longer, and the random part of a token usually is.
const LONGEST_WORD: usize = 14;
const SHORTEST_PATTERN: usize = 16;

pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    MARKS.iter().any(|mark| lower.contains(mark))
        || is_named_example(value)
        || PUBLISHED.iter().any(|end| value.ends_with(end))
        || names_itself(value)
        || tokens::after_prefix(value).is_some_and(|body| is_words(body) || is_pattern(body))
        || is_pattern(value)
}

/// The word stands by itself, or ends the key as it does in Amazon's samples.
fn is_named_example(value: &str) -> bool {
    value.ends_with("EXAMPLE")
        || value.ends_with("EXAMPLEKEY")
        || value.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == "EXAMPLE") && is_words(value)
}

/// Splits at signs, and where a capital follows a small letter.
fn words(value: &str) -> impl Iterator<Item = &[u8]> {
    let parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    parts
        .flat_map(|part| part.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}

/// An issuer generates what follows its prefix, so words there are a blank, whatever their language.
fn is_words(body: &str) -> bool {
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    let is_word = |word: &&[u8]| {
        let (letters, digits) = word.split_at(word.iter().take_while(|c| c.is_ascii_alphabetic()).count());
        let rest = letters.get(1..).unwrap_or_default();
        let has_one_case =
            rest.iter().all(u8::is_ascii_lowercase) || letters.iter().all(u8::is_ascii_uppercase);
        // A version such as "v1" or "api03" is part of many prefixes.
        let is_version = letters.len() <= 3 && digits.len() <= 2 && digits.iter().all(u8::is_ascii_digit);
        let is_speakable = letters.split(is_vowel).all(|consonants| consonants.len() <= 4);
        has_one_case && (is_version || (digits.is_empty() && is_speakable && letters.len() <= LONGEST_WORD))
    };
    // Random letters change case so often that they fall into very short pieces.
    let case_changes = body
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    case_changes.count() * 5 <= body.len() && words(body).all(|word| is_word(&word))
}

/// One character over and over, or the alphabet and the digits in order.
fn is_pattern(value: &str) -> bool {
    let letters: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let runs = letters.chunk_by(|&a, &b| b == a || b == a + 1 || (a, b) == (b'9', b'0'));
    letters.len() >= SHORTEST_PATTERN && runs.count() * 5 <= letters.len()
}

/// A password can be words too, so it is a blank only if it says "password", or "your password here".
fn names_itself(value: &str) -> bool {
    if !value.chars().all(|c| c.is_ascii_alphabetic() || "-_ ".contains(c)) {
        return false;
    }
    let words: Vec<String> = words(value).map(|word| String::from_utf8_lossy(word).to_lowercase()).collect();
    let joined = words.concat();
    let is_pointer = |word: &str| POINTERS.split(' ').any(|pointer| pointer == word);
    NOUNS.split(' ').any(|noun| {
        let is_named = words.iter().any(|word| word == noun) || (noun.len() > 6 && joined.contains(noun));
        let has_only_pointers = joined.split_once(noun).is_some_and(|(before, after)| {
            [before, after].iter().all(|rest| rest.is_empty() || is_pointer(rest))
        });
        has_only_pointers
            || (is_named && words.first().into_iter().chain(words.last()).any(|word| is_pointer(word)))
    })
}
