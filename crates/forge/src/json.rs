//! Reads the few fields that we need from a forge's large answers. Places are JSON pointers.

use serde_json::Value;

use crate::{ForgeError, OpenPull, Result};

/// From a forge's list, and where an item has its number and its head.
pub(crate) fn open_pulls(list: &[Value], number: &str, head: &str) -> Vec<OpenPull> {
    list.iter()
        .filter_map(|pull| {
            Some(OpenPull {
                number: pull.number(number)?,
                head: pull.need(head).ok()?,
                draft: pull.is("/draft"),
            })
        })
        .collect()
}

pub(crate) trait Fields {
    /// A string or a number as text. Empty if there is neither.
    fn text(&self, place: &str) -> String;

    fn number(&self, place: &str) -> Option<u64>;

    fn is(&self, place: &str) -> bool;

    fn items(&self, place: &str) -> &[Value];

    fn need(&self, place: &str) -> Result<String> {
        Some(self.text(place))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| ForgeError::Unavailable {
                request: "a request".to_owned(),
                detail: format!(
                    "its answer has no `{place}`. If that lasts, check `kind` and `url`"
                ),
            })
    }
}

impl Fields for Value {
    fn text(&self, place: &str) -> String {
        match self.pointer(place) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Number(number)) => number.to_string(),
            _ => String::new(),
        }
    }

    fn number(&self, place: &str) -> Option<u64> {
        self.pointer(place)?.as_u64()
    }

    fn is(&self, place: &str) -> bool {
        self.pointer(place) == Some(&Value::Bool(true))
    }

    fn items(&self, place: &str) -> &[Value] {
        self.pointer(place)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }
}
