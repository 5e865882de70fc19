//! Setting values that are more than strings. Each names a schema format, which `check` enforces.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A credential. It never shows in `Debug` output, and its key also has a `_file` form.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("format" = "password"))]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The value of an `Authorization` header.
    pub fn basic(user: &str, password: &str) -> Self {
        Self(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// An http or https address without a final slash.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "uri"))]
pub struct WebUrl(String);

impl WebUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for WebUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = url::Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("must be an address that starts with https:// or http://")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("must hold no user name, password or query".to_owned());
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

impl fmt::Display for WebUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A glob, such as `release/*` or `**/*.snap`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "glob"))]
pub struct Pattern(String);

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Matches a branch or a user. Brackets are literal, as in `dependabot[bot]`.
    pub fn matches_name(&self, name: &str) -> bool {
        let literal_brackets: String = self
            .0
            .chars()
            .map(|c| {
                if "[]".contains(c) {
                    format!("[{c}]")
                } else {
                    c.to_string()
                }
            })
            .collect();
        let glob = GlobBuilder::new(&literal_brackets)
            .case_insensitive(true)
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(name))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match GlobBuilder::new(&text).build() {
            Ok(_) => Ok(Self(text)),
            Err(error) => Err(format!("is not a valid pattern: {}", error.kind())),
        }
    }
}

/// Patterns compiled for paths, which they match as `.gitignore` does.
#[derive(Debug, Clone, Default)]
pub struct PathPatterns(Vec<(String, GlobMatcher)>);

impl PathPatterns {
    pub fn new(patterns: &[Pattern]) -> Self {
        let mut matchers = Vec::new();
        for Pattern(pattern) in patterns {
            let body = pattern.trim_end_matches('/');
            let anchored = match body.strip_prefix("./").or(body.strip_prefix('/')) {
                Some(from_root) => from_root.to_owned(),
                None if body.contains('/') => body.to_owned(),
                None => format!("**/{body}"),
            };
            for glob in [format!("{anchored}/**"), anchored] {
                if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() {
                    matchers.push((pattern.clone(), glob.compile_matcher()));
                }
            }
        }
        Self(matchers)
    }

    /// For patterns from files that are not settings. One that is not valid matches nothing.
    pub fn lenient<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(
            &patterns
                .into_iter()
                .map(|pattern| Pattern(pattern.to_owned()))
                .collect::<Vec<_>>(),
        )
    }

    /// The first pattern that matches.
    pub fn matching(&self, path: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(_, matcher)| matcher.is_match(path))
            .map(|(pattern, _)| pattern.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_patterns_work_like_gitignore() {
        for (pattern, path, expected) in [
            ("*.snap", "a/b/c.snap", true),
            ("docs/", "docs/a/b.md", true),
            ("build", "web/build/a.js", true),
            ("/build", "web/build/a.js", false),
            ("src/*.py", "src/a/b.py", false),
            ("src/**/*.py", "src/a/b.py", true),
        ] {
            let patterns = PathPatterns::new(&[Pattern(pattern.into())]);
            assert_eq!(
                patterns.matching(path).is_some(),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn brackets_in_names_are_literal() {
        assert!(Pattern("*[bot]".into()).matches_name("Renovate[bot]"));
        assert!(!Pattern("*[bot]".into()).matches_name("bob"));
    }
}
