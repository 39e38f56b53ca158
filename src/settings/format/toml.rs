//! TOML.

use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use toml_edit::{DocumentMut, Item};

use super::{Edit, Error, Step};

pub fn parse(text: &str) -> Result<Value, Error> {
    let table: toml::Table = crate::limits::parse_toml(text).map_err(|error| {
        // Only the first words are kept, because the rest of a message may quote a credential.
        let cause = error.message.split(['`', '"', ',', '\n']).next().unwrap_or_default().trim().to_owned();
        error.exceeded.map_or(Error::Syntax { format: "TOML", line: error.line, cause }, Error::Limit)
    })?;
    Ok(serde_json::to_value(table).unwrap_or_default())
}

pub fn edit(text: &str, edit: &Edit) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (last, parent) = edit.pointer().split_last()?;
    let parent = parent.iter().try_fold(document.as_item_mut(), child)?;
    let mut comments = String::new();
    match (edit, last) {
        (Edit::Remove(_), Step::Key(name)) => {
            let table = parent.as_table_like_mut()?;
            comments.push_str(prefix(table.key(name)?.leaf_decor()));
            comments.push_str(heading(&table.remove(name)?));
        }
        (Edit::Remove(_), Step::Index(index)) => {
            comments.push_str(heading(parent.get(index)?));
            match parent {
                Item::ArrayOfTables(tables) => drop(tables.remove(*index)),
                list => drop(list.as_array_mut()?.remove(*index)),
            }
        }
        (Edit::Set(_, value), Step::Key(name)) => {
            let mut new = Item::Value(inline(value)?);
            if parent.is_table() && value.is_object() {
                let mut table = new.into_table().ok()?;
                table.set_implicit(!table.is_empty());
                new = Item::Table(table);
            }
            let table = parent.as_table_like_mut()?;
            match table.get_mut(name) {
                Some(old) => {
                    if let (Some(old), Some(new)) = (old.as_value(), new.as_value_mut()) {
                        *new.decor_mut() = old.decor().clone();
                    }
                    *old = new;
                }
                None => drop(table.insert(name, new)),
            }
        }
        (Edit::Set(..), Step::Index(_)) => return None,
        (Edit::Append(_, value), _) => match child(parent, last)? {
            Item::ArrayOfTables(tables) => tables.push(Item::Value(inline(value)?).into_table().ok()?),
            list => list.as_array_mut()?.push(inline(value)?),
        },
    }
    Some(with_layout_of(text, &document.to_string(), &comments))
}

fn prefix(decor: &toml_edit::Decor) -> &str {
    decor.prefix().and_then(|text| text.as_str()).unwrap_or_default()
}

/// The lines above a table's header.
fn heading(item: &Item) -> &str {
    let first = || item.as_array_of_tables()?.get(0);
    item.as_table().or_else(first).map_or("", |table| prefix(table.decor()))
}

fn child<'a>(item: &'a mut Item, step: &Step) -> Option<&'a mut Item> {
    match step {
        Step::Key(name) => item.as_table_like_mut()?.get_mut(name),
        Step::Index(index) => item.get_mut(*index),
    }
}

fn inline(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64()?.into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(inline).collect::<Option<_>>()?,
        Value::Object(members) => {
            let members = members.iter().map(|(name, value)| Some((name, inline(value)?)));
            members.collect::<Option<_>>()?
        }
    })
}

/// toml_edit writes every line end as LF, and drops the comments above what it removes, which may
/// be about something else. This takes from `edited` only the lines that differ.
fn with_layout_of(original: &str, edited: &str, comments: &str) -> String {
    let written: Vec<&str> = original.split_inclusive('\n').collect();
    let (old, new): (Vec<&str>, Vec<&str>) = (original.lines().collect(), edited.lines().collect());
    let line_end = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let is_kept = |index: &usize| {
        old[*index].trim_start().starts_with('#') && comments.lines().any(|line| line == old[*index])
    };
    let mut text = String::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push_str(line_end);
        }
        if let DiffOp::Equal { .. } = operation {
            text.extend(written[operation.old_range()].iter().copied());
        } else {
            text.extend(operation.old_range().filter(is_kept).map(|index| written[index]));
            text.extend(new[operation.new_range()].iter().flat_map(|line| [line, line_end]));
        }
    }
    text
}
