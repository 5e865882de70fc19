//! Finds credentials in text and masks them without moving any line.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// How every mask begins.
pub const MASK_PREFIX: &str = "[masked ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecretHit {
    pub kind: &'static str,
    pub line: u32,
    /// The value has a vendor's format, rather than only looking like a secret.
    pub certain: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    VendorFormat,
    KeyBlock,
    /// Only the surroundings suggest a secret, so the value must look like one too.
    Surroundings,
}

/// The value is the last group that matched, or the whole match. Earlier rules win overlaps.
const RULES: &[(&str, Evidence, &str)] = &[
    (
        "private key",
        Evidence::KeyBlock,
        r#"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----((?:[[:space:]A-Za-z0-9+/=:,"'\\#*>]|-[A-Za-z0-9])+)"#,
    ),
    (
        "AWS access key",
        Evidence::VendorFormat,
        r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)",
    ),
    (
        "GitHub token",
        Evidence::VendorFormat,
        r"gh[pousr]_[A-Za-z0-9][A-Za-z0-9_.-]{28,}[A-Za-z0-9]|github_pat_[A-Za-z0-9_]{40,}",
    ),
    (
        "GitLab token",
        Evidence::VendorFormat,
        r"gl(?:pat|dt|rt|ptt)-[A-Za-z0-9_-]{20,}",
    ),
    (
        "Slack token",
        Evidence::VendorFormat,
        r"xox[abprs]-[0-9]{6,}-[A-Za-z0-9-]{10,}",
    ),
    (
        "Slack webhook",
        Evidence::VendorFormat,
        r"hooks\.slack\.com/services/(T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,})",
    ),
    (
        "Stripe key",
        Evidence::VendorFormat,
        r"[sr]k_live_[A-Za-z0-9]{16,}",
    ),
    (
        "Google API key",
        Evidence::VendorFormat,
        r"AIza[A-Za-z0-9_-]{35}",
    ),
    (
        "Anthropic key",
        Evidence::VendorFormat,
        r"sk-ant-[A-Za-z0-9_-]{24,}",
    ),
    (
        "OpenAI key",
        Evidence::VendorFormat,
        r"(?-u:\b)sk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{32,}|[A-Za-z0-9]{32,})",
    ),
    (
        "npm token",
        Evidence::VendorFormat,
        r"npm_[A-Za-z0-9]{36}(?-u:\b)",
    ),
    (
        "PyPI token",
        Evidence::VendorFormat,
        r"pypi-AgE[A-Za-z0-9_-]{50,}",
    ),
    (
        "SendGrid key",
        Evidence::VendorFormat,
        r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}",
    ),
    (
        "Hugging Face token",
        Evidence::VendorFormat,
        r"hf_[A-Za-z]{34}(?-u:\b)",
    ),
    (
        "Atlassian token",
        Evidence::VendorFormat,
        r"AT[AC]TT3[A-Za-z0-9_=-]{60,}",
    ),
    (
        "JSON web token",
        Evidence::Surroundings,
        r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{16,}",
    ),
    (
        "password in a URL",
        Evidence::Surroundings,
        r#"://[A-Za-z0-9_.%+-]*:([^[:space:]/@"'`]{8,})@[A-Za-z0-9]"#,
    ),
    (
        "hard-coded credential",
        Evidence::Surroundings,
        r#"(?i-u:passw|secret|token|api_?key|access_?key)[A-Za-z0-9_]*["']?[ \t]*(?::[ \t]*&?[A-Za-z]+[ \t]*)?(?::=|=>|[:=])[ \t]*(?:[bru]?["']([!#-&(-~]{10,})["']|([A-Za-z0-9+/_=-]{20,})[ \t]*(?:\r?\n|\z))"#,
    ),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    RULES
        .iter()
        .map(|rule| Regex::new(rule.2).expect("a valid pattern"))
        .collect()
});

pub fn mask(text: &str) -> Cow<'_, str> {
    scan(text).0
}

/// Returns the text with every secret masked, and what was found.
pub fn scan(text: &str) -> (Cow<'_, str>, Vec<SecretHit>) {
    let mut found: Vec<(Range<usize>, usize)> = Vec::new();
    for (rule, pattern) in PATTERNS.iter().enumerate() {
        for captures in pattern.captures_iter(text) {
            let value = captures
                .iter()
                .flatten()
                .last()
                .expect("group 0 always matches");
            let is_secret = match RULES[rule].1 {
                Evidence::VendorFormat => true,
                Evidence::KeyBlock => holds_key_material(value.as_str()),
                Evidence::Surroundings => looks_random(value.as_str()),
            };
            if is_secret {
                found.push((value.range(), rule));
            }
        }
    }
    if found.is_empty() {
        return (Cow::Borrowed(text), Vec::new());
    }
    found.sort_by_key(|(range, rule)| (range.start, *rule));

    let mut masked = String::with_capacity(text.len());
    let mut hits = Vec::new();
    let (mut done, mut line) = (0, 1);
    for (range, rule) in found {
        if range.start < done {
            done = done.max(range.end);
            continue;
        }
        let (kind, evidence, _) = RULES[rule];
        masked.push_str(&text[done..range.start]);
        line += text[done..range.start].matches('\n').count() as u32;
        hits.push(SecretHit {
            kind,
            line,
            certain: evidence != Evidence::Surroundings,
        });
        let value = &text[range.clone()];
        let replacement = format!("{MASK_PREFIX}{kind}]");
        if evidence == Evidence::KeyBlock {
            masked.push_str(&BASE64_RUN.replace_all(value, replacement));
        } else {
            masked.push_str(&replacement);
        }
        line += value.matches('\n').count() as u32;
        done = range.end;
    }
    masked.push_str(&text[done..]);
    (Cow::Owned(masked), hits)
}

static BASE64_RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\\[nr]|[A-Za-z0-9+/=]){3,}").expect("a valid pattern"));

/// Code that only mentions a key's header has no long run of base64 after it.
fn holds_key_material(block: &str) -> bool {
    BASE64_RUN
        .find_iter(block)
        .take(12)
        .any(|run| run.len() >= 32)
}

fn looks_random(value: &str) -> bool {
    const STAND_INS: [&str; 9] = [
        "${",
        "{{",
        "%(",
        "<",
        "://",
        "xxxx",
        "your",
        "placeholder",
        "changeme",
    ];
    let lower = value.to_ascii_lowercase();
    if STAND_INS.iter().any(|sign| lower.contains(sign)) || value.starts_with(['$', '{']) {
        return false;
    }
    let class = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let alphanumeric: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let switches = alphanumeric
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]))
        .count();
    // Words and names keep to one kind of character for long stretches; generated values do not.
    alphanumeric.iter().any(u8::is_ascii_digit)
        && switches >= 4
        && switches * 4 >= alphanumeric.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NOISE: &str = "q7Rk2LmX9vTb4NcW8yHd3FgJ6sPz1AeU5oKi";

    #[test]
    fn secrets_are_named_and_masked() {
        for (kind, before, value, after) in [
            ("GitHub token", "token = '", format!("ghp_{NOISE}"), "'"),
            (
                "AWS access key",
                "id: ",
                format!("AKIA{}", NOISE[..16].to_uppercase()),
                "",
            ),
            ("Anthropic key", "", format!("sk-ant-api03-{NOISE}"), ""),
            (
                "password in a URL",
                "postgres://app:",
                NOISE[..12].to_owned(),
                "@db/app",
            ),
            (
                "hard-coded credential",
                "DB_PASSWORD: str = \"",
                NOISE[..14].to_owned(),
                "\"",
            ),
            (
                "hard-coded credential",
                "AWS_SECRET_ACCESS_KEY=",
                format!("{NOISE}/abc"),
                "",
            ),
        ] {
            let source = format!("first\n{before}{value}{after}\nlast\n");
            let (masked, hits) = scan(&source);
            assert_eq!(
                masked,
                format!("first\n{before}[masked {kind}]{after}\nlast\n")
            );
            assert_eq!(
                hits.iter()
                    .map(|hit| (hit.kind, hit.line))
                    .collect::<Vec<_>>(),
                [(kind, 2)]
            );
        }
    }

    #[test]
    fn a_key_block_keeps_its_lines() {
        let source = format!(
            "-----BEGIN RSA {0}-----\n{NOISE}\n{NOISE}==\n-----END RSA {0}-----\n",
            "PRIVATE KEY"
        );
        let (masked, hits) = scan(&source);
        assert!(!masked.contains(&NOISE[..8]));
        assert_eq!((masked.lines().count(), hits.len()), (4, 1));
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for source in [
            "password = request.form['password']",
            "token_type = \"access_token_v2\"",
            "SECRET_KEY = \"${SECRET_KEY_2024}\"",
            "url = 'postgres://user:password@localhost/db'",
            "if line == \"-----BEGIN PRIVATE KEY-----\": start(block)",
            "tokenizer = \"bert-base-uncased\"",
            "task-runner-0123456789abcdef0123456789abcdef",
        ] {
            assert_eq!(mask(source), source);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn masking_moves_no_line(pieces in prop::collection::vec(prop_oneof![
            Just(format!("ghp_{NOISE}")), Just(format!("-----BEGIN {}-----", "PRIVATE KEY")), Just(NOISE.to_owned()),
            Just("secret=".to_owned()), Just("\n".to_owned()), "[ -~é]{0,6}",
        ], 0..12)) {
            let source = pieces.concat();
            let masked = mask(&source);
            prop_assert_eq!(masked.matches('\n').count(), source.matches('\n').count());
            let token = format!("ghp_{NOISE}");
            prop_assert!(!masked.contains(&token));
        }
    }
}
