//! ast-grep rules, run on our own grammars.

use std::borrow::Cow;
use std::sync::OnceLock;

use ast_grep_config::{GlobalRules, RuleConfig, Severity};
use ast_grep_core::matcher::{Pattern, PatternBuilder, PatternError};
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use serde::Deserialize;

use crate::language::LANGUAGES;
use crate::{Language, ModuleSystem};

/// Stands for `$` in a pattern, in grammars whose names cannot hold one.
const SIGIL: char = 'µ';

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Grammar(&'static Language);

pub struct Rule(RuleConfig<Grammar>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleMatch {
    pub rule: String,
    pub level: RuleLevel,
    pub first_line: u32,
    pub last_line: u32,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleLevel {
    Error,
    Warning,
    Hint,
}

impl Rule {
    /// Reads a file of rules in ast-grep's YAML.
    pub fn parse(yaml: &str) -> Result<Vec<Self>, String> {
        let rules =
            ast_grep_config::from_yaml_string(yaml, &GlobalRules::default()).map_err(|error| {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
                        cause.source()
                    });
                causes
                    .last()
                    .map(ToString::to_string)
                    .unwrap_or_default()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            })?;
        Ok(rules
            .into_iter()
            .filter(|rule| !matches!(rule.severity, Severity::Off))
            .map(Self)
            .collect())
    }

    /// The rule folders that an `sgconfig.yml` names.
    pub fn folders(config: &str) -> Vec<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Config {
            rule_dirs: Vec<String>,
        }
        ast_grep_config::from_str::<Config>(config)
            .map(|config| config.rule_dirs)
            .unwrap_or_default()
    }

    pub fn built_in(language: &Language) -> &'static [Self] {
        static PARSED: [OnceLock<Vec<Rule>>; LANGUAGES] = [const { OnceLock::new() }; LANGUAGES];
        let yaml = match (language.name, language.modules) {
            ("python", _) => include_str!("../rules/python.yml"),
            ("go", _) => include_str!("../rules/go.yml"),
            ("java", _) => include_str!("../rules/java.yml"),
            ("rust", _) => include_str!("../rules/rust.yml"),
            ("ruby", _) => include_str!("../rules/ruby.yml"),
            ("php", _) => include_str!("../rules/php.yml"),
            ("csharp", _) => include_str!("../rules/csharp.yml"),
            (_, ModuleSystem::Ecmascript) => include_str!("../rules/ecmascript.yml"),
            (_, ModuleSystem::Native) => include_str!("../rules/c.yml"),
            _ => return &[],
        };
        // Grammars share files, so the files name none.
        let with_language =
            || yaml.replace("\nrule:", &format!("\nlanguage: {}\nrule:", language.name));
        PARSED[language.row()].get_or_init(|| {
            Self::parse(&with_language())
                .unwrap_or_else(|error| panic!("a built-in {language:?} rule is wrong: {error}"))
        })
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The patterns of `files` and of `ignores`.
    pub fn paths(&self) -> [Vec<String>; 2] {
        // ast-grep does not export the type of a glob, so it is read from its serial form.
        let glob = |written: serde_json::Value| {
            written
                .as_str()
                .or(written["glob"].as_str())
                .map(str::to_owned)
        };
        [&self.0.files, &self.0.ignores].map(|globs| {
            globs
                .iter()
                .flatten()
                .filter_map(|written| glob(serde_json::to_value(written).ok()?))
                .collect()
        })
    }

    /// Runs those of the rules that are for this language.
    pub fn run<'a>(
        rules: impl Iterator<Item = &'a Self>,
        language: &'static Language,
        source: &str,
    ) -> Vec<RuleMatch> {
        let rules: Vec<&Self> = rules
            .filter(|rule| rule.0.language.0.name == language.name)
            .collect();
        // ast-grep's own parse has no limit. Only PHP needs it, for another grammar.
        let Some(tree) = rules.first().and_then(|_| language.parse(source)) else {
            return Vec::new();
        };
        let document = match language.name {
            "php" => Grammar(language).ast_grep(source),
            _ => ast_grep_core::AstGrep::doc(StrDoc {
                src: source.to_owned(),
                lang: Grammar(language),
                tree,
            }),
        };
        let mut matches = Vec::new();
        for Self(rule) in rules {
            matches.extend(document.root().find_all(&rule.matcher).map(|found| {
                RuleMatch {
                    rule: rule.id.clone(),
                    level: match rule.severity {
                        Severity::Error => RuleLevel::Error,
                        Severity::Warning => RuleLevel::Warning,
                        _ => RuleLevel::Hint,
                    },
                    first_line: found.start_pos().line() as u32 + 1,
                    last_line: found.end_pos().line() as u32 + 1,
                    message: format!(
                        "{} {}",
                        rule.get_message(&found),
                        rule.note.as_deref().unwrap_or_default()
                    )
                    .trim()
                    .to_owned(),
                }
            }));
        }
        matches
    }
}

impl TryFrom<String> for Grammar {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let name = name
            .to_lowercase()
            .replace("++", "pp")
            .replace('#', "sharp")
            .replace("golang", "go");
        let by_name = Language::all()
            .iter()
            .find(|language| language.name == name);
        by_name
            .or_else(|| Language::of(&format!(".{name}")))
            .map(Self)
            .ok_or_else(|| format!("the language {name} is not one that we parse"))
    }
}

impl ast_grep_core::Language for Grammar {
    fn expando_char(&self) -> char {
        if matches!(self.0.modules, ModuleSystem::Ecmascript) || self.0.name == "java" {
            '$'
        } else {
            SIGIL
        }
    }

    /// A `$` before a capital or `_` starts a metavariable, and so does `$$$`. Others are the code's own.
    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        let is_meta = |at: usize| {
            let (before, after) = (
                pattern[..at].trim_end_matches('$'),
                pattern[at..].trim_start_matches('$'),
            );
            pattern.len() - before.len() - after.len() == 3
                || after.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        };
        pattern
            .char_indices()
            .map(|(at, c)| {
                if c == '$' && is_meta(at) {
                    self.expando_char()
                } else {
                    c
                }
            })
            .collect()
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language()
            .field_id_for_name(field)
            .map(Into::into)
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, *self))
    }
}

impl LanguageExt for Grammar {
    fn get_ts_language(&self) -> tree_sitter::Language {
        // PHP patterns have no `<?php`, and this grammar reads files with or without it.
        if self.0.name == "php" {
            tree_sitter_php::LANGUAGE_PHP_ONLY.into()
        } else {
            (self.0.grammar)()
        }
    }
}
