//! Builds markup so that text stays text: names and classes are constants, and all else is escaped.

use crate::inert;
use crate::model::EntryId;

/// The second line of defence: even markup that got through could run, load and send nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

#[derive(Clone, Debug, Default)]
pub struct Html(String);

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

impl<const N: usize> From<[Html; N]> for Html {
    fn from(parts: [Html; N]) -> Self {
        parts.into_iter().collect()
    }
}

impl From<&str> for Html {
    fn from(text: &str) -> Self {
        Self(html_escape::encode_quoted_attribute(text).into_owned())
    }
}

impl From<String> for Html {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// `selector` is a name, or a name and a class as in `td.number`.
pub fn tag(selector: &'static str, content: impl Into<Html>) -> Html {
    let content = content.into().0;
    Html(match selector.split_once('.') {
        Some((name, class)) => format!("<{name} class=\"{}\">{content}</{name}>", class.replace('.', " ")),
        None => format!("<{selector}>{content}</{selector}>"),
    })
}

#[derive(Clone, Copy)]
pub enum Length {
    Pixels(f64),
    Percent(f64),
}

/// An element of a picture. Its attributes are numbers, so no text can get into them.
pub fn shape<const N: usize>(
    selector: &'static str,
    attributes: [(&'static str, Length); N],
    content: impl Into<Html>,
) -> Html {
    let attribute = |(name, length)| match length {
        Length::Pixels(pixels) => format!(" {name}=\"{pixels}\""),
        Length::Percent(percent) => format!(" {name}=\"{percent:.2}%\""),
    };
    Html(tag(selector, content).0.replacen('>', &format!("{}>", attributes.map(attribute).concat()), 1))
}

/// Text that has been through `inert`, with what was hidden in it standing out.
pub fn revealed(shown: &str) -> Html {
    let runs =
        inert::runs(shown).map(|(run, is_hidden)| if is_hidden { tag("mark", run) } else { run.into() });
    tag("bdi", runs.collect::<Html>())
}

pub fn untrusted(text: &str) -> Html {
    revealed(&inert::line(text))
}

pub fn entry_article(id: EntryId, content: Html) -> Html {
    Html(format!("\n<article id=\"entry-{id}\">{}</article>", content.0))
}

pub fn entry_link(id: EntryId) -> Html {
    Html(format!("<a href=\"#entry-{id}\">{id}</a>"))
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Html; N]>) -> Html {
    let row = |name, cells: [Html; N]| tag("tr", cells.map(|cell| tag(name, cell)));
    let body: Html = rows.into_iter().map(|cells| row("td", cells)).collect();
    let table = tag("table", [tag("thead", row("th", headings.map(Html::from))), tag("tbody", body)]);
    tag("div.list", table)
}

pub fn document(title: &'static str, body: Html) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n{}\n</body>\n</html>\n",
        include_str!("style.css"),
        body.0
    )
}
