//! Checks a tree of settings against the schema of its type, key by key.

use std::fmt;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::values::{Pattern, WebUrl};
use crate::text::{decode, nearest};

pub type Table = Map<String, Value>;
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub key: String,
    pub message: String,
}

impl Problem {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            message: message.into(),
        }
    }

    /// A name that is none of `known`.
    pub fn unknown(parent: &str, name: &str, what: &str, known: &[&str]) -> Self {
        let advice = match nearest(name, known.iter().copied()) {
            Some(meant) => format!("did you mean `{}`?", join_key(parent, meant)),
            None => format!("the choices are {}", known.join(", ")),
        };
        Self::new(join_key(parent, name), format!("is not {what}; {advice}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.key, self.message)
    }
}

pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = schemars::generate::SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true);
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// The error names the line but never quotes it, since it may hold a secret.
pub fn parse_toml(text: &str) -> Result<Table, String> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        format!(
            "is not valid TOML at line {line}: {}",
            error.message().trim()
        )
    })
}

/// Removes every key that is unknown or wrong, and reports it. Strings become numbers, flags and
/// lists where the schema wants those, because the environment has only strings.
pub fn check(
    table: &mut Table,
    schema: &Value,
    parent: &str,
    read_file: Option<ReadFile<'_>>,
    problems: &mut Vec<Problem>,
) {
    let no_properties = Table::new();
    let properties = schema["properties"].as_object().unwrap_or(&no_properties);
    let any_name = Some(&schema["additionalProperties"]).filter(|schema| schema.is_object());
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    problems.extend(
        required
            .filter(|name| !table.contains_key(*name))
            .map(|name| {
                Problem::new(
                    join_key(parent, name),
                    "is missing; see config/deputy.example.toml",
                )
            }),
    );
    for (name, mut value) in std::mem::take(table) {
        let key = join_key(parent, &name);
        let secret = name.strip_suffix("_file").filter(|secret| {
            properties
                .get(*secret)
                .is_some_and(|schema| schema["format"] == "password")
        });
        if let (Some(secret), Some(read_file)) = (secret, read_file) {
            match read_secret(&value, read_file) {
                Ok(value) => drop(table.insert(secret.to_owned(), value)),
                Err(message) => problems.push(Problem::new(key, message)),
            }
            continue;
        }
        let Some(expected) = properties.get(&name).or(any_name) else {
            let known: Vec<&str> = properties.keys().map(String::as_str).collect();
            problems.push(Problem::unknown(parent, &name, "a setting", &known));
            continue;
        };
        let checked = match value.as_object_mut() {
            Some(section) if has_type(expected, "object") => {
                check(section, expected, &key, read_file, problems);
                Ok(value)
            }
            _ => check_value(value, expected),
        };
        match checked {
            Ok(value) => drop(table.insert(name, value)),
            Err(message) => problems.push(Problem::new(key, message)),
        }
    }
}

fn read_secret(path: &Value, read_file: ReadFile<'_>) -> Result<Value, String> {
    let path = path.as_str().ok_or("must be the path of a file")?;
    let bytes =
        read_file(path).map_err(|error| format!("names {path}, which cannot be read: {error}"))?;
    let text = decode(&bytes).ok_or_else(|| format!("names {path}, which is not a text file"))?;
    Ok(text.trim().into())
}

fn check_value(value: Value, schema: &Value) -> Result<Value, String> {
    let text = value.as_str().map(str::trim);
    if has_type(schema, "object") {
        Err("must be a section, in [brackets]".to_owned())
    } else if has_type(schema, "boolean") {
        let flag = value
            .as_bool()
            .or_else(|| text?.to_lowercase().parse().ok());
        flag.map(Value::from)
            .ok_or_else(|| "must be true or false".to_owned())
    } else if has_type(schema, "integer") || has_type(schema, "number") {
        check_number(value.as_f64().or_else(|| text?.parse().ok()), schema)
    } else if has_type(schema, "array") {
        let listed = text.map(|text| {
            serde_json::from_str(text).unwrap_or_else(|_| {
                text.split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .map(Value::from)
                    .collect()
            })
        });
        let items: Vec<Value> = listed
            .or_else(|| value.as_array().cloned())
            .ok_or("must be a list, such as [\"a\", \"b\"]")?;
        items
            .into_iter()
            .map(|item| check_value(item, &schema["items"]))
            .collect()
    } else {
        match value {
            Value::String(text) => check_string(text, schema),
            Value::Number(number) => check_string(number.to_string(), schema),
            _ => Err("must be text, in quotes".to_owned()),
        }
    }
}

fn check_number(number: Option<f64>, schema: &Value) -> Result<Value, String> {
    let whole = has_type(schema, "integer");
    let minimum = schema["minimum"].as_f64().unwrap_or(0.0);
    let maximum = schema["maximum"].as_f64();
    let fits = |number: &f64| {
        (minimum..=maximum.unwrap_or(if schema["format"] == "uint32" {
            u32::MAX.into()
        } else {
            1e12
        }))
            .contains(number)
            && (!whole || number.fract() == 0.0)
    };
    match number.filter(fits) {
        Some(number) if whole => Ok((number as u64).into()),
        Some(number) => Ok(number.into()),
        None => {
            let kind = if whole { "a whole number" } else { "a number" };
            Err(match maximum {
                Some(maximum) => format!("must be {kind} from {minimum} to {maximum}"),
                None => format!("must be {kind}, {minimum} or more"),
            })
        }
    }
}

fn check_string(text: String, schema: &Value) -> Result<Value, String> {
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        let choice = choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(text.trim()));
        return choice
            .map(|&choice| choice.into())
            .ok_or_else(|| format!("is \"{text}\", but must be one of {}", choices.join(", ")));
    }
    match schema["format"].as_str() {
        Some("uri") => drop(WebUrl::try_from(text.clone())?),
        Some("glob") => drop(Pattern::try_from(text.clone())?),
        _ => {}
    }
    Ok(text.into())
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"]
            .as_array()
            .is_some_and(|types| types.iter().any(|one| one == name))
}

pub fn join_key(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

/// Lays `upper` over `lower`. Sections are merged; any other value is replaced.
pub fn overlay(lower: &mut Table, upper: Table) {
    for (name, value) in upper {
        match (lower.get_mut(&name), value) {
            (Some(Value::Object(section)), Value::Object(more)) => overlay(section, more),
            (_, value) => drop(lower.insert(name, value)),
        }
    }
}
