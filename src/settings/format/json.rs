//! JSON, with the comments and trailing commas that agents tolerate.

use std::borrow::Cow;
use std::sync::LazyLock;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode};
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Edit, Error, Splice, Step};

/// JavaScript writes and reads half of a surrogate pair, which Rust's strings cannot hold. The
/// stand-in is of the same length, so offsets into the text still apply.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let source = r"\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|(\\u[dD][89a-fA-F][[:xdigit:]]{2})";
        Regex::new(source).expect("the pattern is tested")
    });
    if !text.contains(r"\ud") && !text.contains(r"\uD") {
        return text.into();
    }
    ESCAPE.replace_all(text, |escape: &Captures| escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned())
}

pub fn parse(text: &str) -> Result<Value, Error> {
    let text = without_lone_surrogates(text);
    crate::limits::check_json(&text)?;
    jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default()).map_err(|error| Error::Syntax {
        format: "JSON",
        line: error.line_display(),
        cause: error.kind().to_string().to_lowercase(),
    })
}

pub fn edit(original: &str, edit: &Edit) -> Option<String> {
    let text = without_lone_surrogates(original);
    let root = CstRootNode::parse(&text, &ParseOptions::default()).ok()?;
    root.object_value_or_create()?;
    let (last, parent) = edit.pointer().split_last()?;
    let parent = parent.iter().try_fold(root.value()?, |node, step| child(&node, step))?;
    match (edit, last) {
        // Only the last member with a name counts, so removing it alone would bring an earlier one into force.
        (Edit::Remove(_), Step::Key(name)) => members(&parent, name).for_each(CstObjectProp::remove),
        (Edit::Remove(_), Step::Index(_)) => child(&parent, last)?.remove(),
        (Edit::Set(_, value), Step::Key(name)) => match members(&parent, name).last() {
            Some(member) => member.set_value(input(value)),
            None => drop(parent.as_object()?.append(name, input(value))),
        },
        (Edit::Set(..), Step::Index(_)) => return None,
        (Edit::Append(_, value), _) => drop(child(&parent, last)?.as_array()?.append(input(value))),
    }
    let Splice { at, old, new } = Splice::between(&text, &root.to_string());
    Some([&original[..at], &new, &original[at + old.len()..]].concat())
}

fn members(node: &CstNode, name: &str) -> impl Iterator<Item = CstObjectProp> {
    let all = node.as_object().into_iter().flat_map(|object| object.properties());
    all.filter(move |member| member.decoded_name().as_deref() == Some(name))
}

fn child(node: &CstNode, step: &Step) -> Option<CstNode> {
    match step {
        Step::Key(name) => members(node, name).last()?.value(),
        Step::Index(index) => node.as_array()?.elements().into_iter().nth(*index),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            let members = members.iter().map(|(name, value)| (name.clone(), input(value)));
            CstInputValue::Object(members.collect())
        }
    }
}
