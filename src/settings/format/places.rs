//! Where each key and list item of a document is written.

use std::collections::HashMap;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_saphyr::granit_parser::{Event, Parser};
use toml::de::{DeTable, DeValue};

use super::{Format, Step, dotenv, json};

/// A value, with the byte at which it or its key starts.
#[derive(Default)]
pub struct Place {
    start: usize,
    members: HashMap<String, Place>,
    items: Vec<Place>,
}

impl Place {
    /// The text has been parsed before, so it is within the limit on depth.
    pub(super) fn of(format: Format, text: &str) -> Self {
        match format {
            Format::Json => {
                let text = json::without_lone_surrogates(text);
                let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
                parsed.ok().and_then(|parsed| parsed.value).map(|root| of_json(&root, 0))
            }
            Format::Toml => {
                DeTable::parse(text).ok().map(|root| of_toml(&DeValue::Table(root.into_inner()), 0))
            }
            Format::Yaml => of_yaml(text),
            Format::Dotenv => {
                let variables = dotenv::assignments(text)
                    .map(|(lines, name, _)| (name.to_owned(), Self::at(lines.start)));
                let table = Self { members: variables.collect(), ..Self::default() };
                Some(Self { members: [(dotenv::TABLE.to_owned(), table)].into(), ..Self::default() })
            }
        }
        .unwrap_or_default()
    }

    fn at(start: usize) -> Self {
        Self { start, ..Self::default() }
    }

    /// Where the value starts, or else the nearest one around it, as for what a YAML alias brings.
    pub fn start_of(&self, pointer: &[Step]) -> usize {
        let Some((step, rest)) = pointer.split_first() else { return self.start };
        let inner = match step {
            Step::Key(name) => self.members.get(name),
            Step::Index(index) => self.items.get(*index),
        };
        inner.map_or(self.start, |inner| inner.start_of(rest))
    }
}

fn of_json(value: &ast::Value<'_>, start: usize) -> Place {
    let mut place = Place::at(start);
    match value {
        ast::Value::Object(object) => {
            let members = object.properties.iter();
            place.members =
                members.map(|one| (one.name.as_str().to_owned(), of_json(&one.value, one.start()))).collect();
        }
        ast::Value::Array(list) => {
            place.items = list.elements.iter().map(|one| of_json(one, one.start())).collect()
        }
        _ => {}
    }
    place
}

fn of_toml(value: &DeValue<'_>, start: usize) -> Place {
    let mut place = Place::at(start);
    match value {
        DeValue::Table(table) => {
            let members = table
                .iter()
                .map(|(key, one)| (key.get_ref().to_string(), of_toml(one.get_ref(), key.span().start)));
            place.members = members.collect();
        }
        DeValue::Array(list) => {
            place.items = list.iter().map(|one| of_toml(one.get_ref(), one.span().start)).collect()
        }
        _ => {}
    }
    place
}

/// A YAML list or table that has not ended yet.
struct Open {
    place: Place,
    is_table: bool,
    /// The key whose value comes next, and where it starts.
    key: Option<(String, usize)>,
}

fn of_yaml(text: &str) -> Option<Place> {
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let here = Place::at(span.start.byte_offset().unwrap_or(0));
        let (place, name) = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                open.push(Open {
                    place: here,
                    is_table: matches!(event, Event::MappingStart { .. }),
                    key: None,
                });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => (open.pop()?.place, String::new()),
            Event::Scalar { value, .. } => (here, value.into_owned()),
            Event::Alias { .. } => (here, String::new()),
            _ => continue,
        };
        let Some(outer) = open.last_mut() else { return Some(place) };
        match outer.key.take() {
            Some((key, start)) => drop(outer.place.members.insert(key, Place { start, ..place })),
            None if outer.is_table => outer.key = Some((name, place.start)),
            None => outer.place.items.push(place),
        }
    }
    None
}
