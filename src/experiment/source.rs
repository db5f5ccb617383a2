//! An experiment's text, and errors that point into it.

use std::ops::Range;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::error::{Error, Result};

pub struct Source {
    /// As errors call it.
    pub name: String,
    pub text: String,
}

/// Where a value was given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A dotted path in the file, such as `run.2.stop`.
    File(String),
    /// An option, as typed.
    Flag(String),
}

impl Origin {
    pub fn join(&self, key: impl std::fmt::Display) -> Self {
        match self {
            Self::File(path) if path.is_empty() => Self::File(key.to_string()),
            Self::File(path) => Self::File(format!("{path}.{key}")),
            flag => flag.clone(),
        }
    }
}

impl Source {
    pub fn parse(&self) -> Result<Table> {
        self.text.parse().map_err(|cause: toml::de::Error| {
            let span = cause.span().unwrap_or_default();
            let is_curly = self.text.get(span.start..).is_some_and(|rest| rest.starts_with(['“', '”', '‘', '’']));
            let error =
                Error::new(format!("this is not valid TOML: {}", cause.message())).at(&self.name, &self.text, span);
            if is_curly { error.help("TOML needs straight quotes: \"") } else { error }
        })
    }

    /// Points an error at `origin`, or as near to it as the file has a key.
    pub fn blame(&self, error: Error, origin: &Origin) -> Error {
        match origin {
            Origin::Flag(flag) => error.context(flag),
            Origin::File(path) => {
                match DeTable::parse(&self.text).ok().and_then(|root| span(&DeValue::Table(root.into_inner()), path)) {
                    Some(span) => error.at(&self.name, &self.text, span),
                    None => error.context(&self.name),
                }
            }
        }
    }

    /// Points an error at its own key, inside the table at `origin`.
    pub fn blame_within(&self, error: Error, origin: &Origin) -> Error {
        let origin = error.key().map_or_else(|| origin.clone(), |key| origin.join(key));
        self.blame(error, &origin)
    }
}

fn span(value: &DeValue, path: &str) -> Option<Range<usize>> {
    // A key may itself hold dots.
    let after = |key: &str| {
        path.strip_prefix(key).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
    };
    match value {
        DeValue::Table(table) => {
            let matches = table.iter().filter_map(|(key, value)| Some((key, value, after(key.get_ref())?)));
            let (key, value, rest) = matches.min_by_key(|(.., rest)| rest.len())?;
            let is_inline = value.span().start >= key.span().end;
            span(value.get_ref(), rest)
                .or(Some(key.span().start..if is_inline { value.span().end } else { key.span().end }))
        }
        DeValue::Array(items) => {
            let (index, rest) = path.split_once('.').unwrap_or((path, ""));
            let item = items.get(index.parse::<usize>().ok()?)?;
            span(item.get_ref(), rest).or(Some(item.span()))
        }
        _ => None,
    }
}

/// A struct's keys, each with its documentation.
pub fn keys<T: JsonSchema>() -> Vec<(String, String)> {
    let schema = schemars::schema_for!(T);
    let properties = schema.get("properties").and_then(|properties| properties.as_object()).into_iter().flatten();
    properties.map(|(key, about)| (key.clone(), about["description"].as_str().unwrap_or_default().into())).collect()
}

pub fn unknown_key<S: AsRef<str>>(key: &str, known: &[S]) -> Error {
    Error::setting(key, format!("unknown key `{key}`")).suggest(key, known)
}

/// Reads a struct, with serde's errors put in the words of the file.
pub fn decode<T: DeserializeOwned + JsonSchema>(table: Table) -> Result<T> {
    serde_path_to_error::deserialize(Value::Table(table)).map_err(|failure| {
        let key = failure.path().to_string().replace('[', ".").replace(']', "");
        let message = failure.inner().message();
        let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        if let Some((name, known)) = quoted.split_first().filter(|_| message.starts_with("unknown ")) {
            let what = if message.starts_with("unknown field") { "key" } else { "value" };
            return Error::setting(&key, format!("unknown {what} `{name}`")).suggest(name, known);
        }
        let plain = [
            ("f64", "a number"),
            ("u64", "a whole number"),
            ("u32", "a whole number"),
            ("usize", "a whole number"),
            ("a sequence", "a list"),
            ("a map", "a table"),
        ];
        let mut message = plain.iter().fold(message.to_owned(), |text, (from, to)| {
            text.replace(&format!("expected {from}"), &format!("expected {to}"))
        });
        if ["variant", "element", "expected struct", "expected table"].iter().any(|jargon| message.contains(jargon)) {
            message = "this is not one of its forms".into();
        }
        let error = Error::setting(&key, format!("`{key}`: {message}"));
        match keys::<T>().into_iter().find(|(known, _)| key.split('.').next() == Some(known)) {
            Some((known, about)) => error.help(format!("`{known}`: {about}")),
            None => error,
        }
    })
}
