//! Someone with cookies, who fills in forms without a browser.

use std::cell::RefCell;
use std::collections::BTreeMap;

use axum::http::HeaderMap;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// The first attribute value after `before`, unescaped.
    #[track_caller]
    pub fn value_after(&self, before: &str) -> String {
        let value = self
            .text
            .split_once(before)
            .unwrap_or_else(|| panic!("no {before} in {}", self.text))
            .1
            .split('"')
            .next()
            .unwrap();
        value
            .replace("&quot;", "\"")
            .replace("&#x2f;", "/")
            .replace("&amp;", "&")
    }
}

pub struct Visitor {
    root: String,
    cookies: RefCell<BTreeMap<String, String>>,
}

impl Visitor {
    pub fn of(root: &str) -> Self {
        Self {
            root: root.to_owned(),
            cookies: RefCell::default(),
        }
    }

    pub fn get(&self, place: &str) -> Answer {
        self.send("GET", place, &[])
    }

    /// With the CSRF token of the session.
    pub fn post(&self, place: &str, fields: &[(&str, &str)]) -> Answer {
        let csrf = self.get("/notes").value_after("name=\"csrf\" value=\"");
        self.send(
            "POST",
            place,
            &[&[("csrf", csrf.as_str())], fields].concat(),
        )
    }

    /// `place` is a path, or a whole address.
    pub fn send(&self, method: &str, place: &str, fields: &[(&str, &str)]) -> Answer {
        let url = if place.starts_with('/') {
            format!("{}{place}", self.root)
        } else {
            place.to_owned()
        };
        let cookies: Vec<String> = self
            .cookies
            .borrow()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let answer = crate::exchange(
            method,
            &url,
            &[("cookie", &cookies.join("; "))],
            &url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(fields)
                .finish(),
        );
        self.cookies.borrow_mut().extend(
            answer
                .header("set-cookie")
                .split(';')
                .next()
                .and_then(|pair| pair.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        answer
    }
}
