//! The exact versions that a lock file pins, with their lines.

use deputy_core::file_kind::file_name;
use regex::Regex;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Package {
    /// As OSV names it.
    pub ecosystem: &'static str,
    pub name: String,
    pub version: String,
}

const TOML_PACKAGES: &str = r#"^name = "(?<name>[^"]+)"\nversion = "(?<version>[^"]+)""#;

/// Tools write these files in a fixed layout, and a full parser would lose the line numbers.
fn layout(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match file_name(path) {
        "Cargo.lock" => (
            "crates.io",
            r#"^name = "(?<name>[^"]+)"\nversion = "(?<version>[^"]+)"(?:\nsource = "(?:registry|sparse)\+)?"#,
        ),
        "poetry.lock" | "uv.lock" | "pdm.lock" | "pylock.toml" => ("PyPI", TOML_PACKAGES),
        "Pipfile.lock" => (
            "PyPI",
            r#""(?<name>[^"]+)":\s*\{[^{}]*?"version":\s*"==(?<version>[^"]+)""#,
        ),
        "package-lock.json" | "npm-shrinkwrap.json" => (
            "npm",
            r#""(?:[^"]*node_modules/)?(?<name>(?:@[^"/]+/)?[^"/]+)":\s*\{\s*"version":\s*"(?<version>\d[^"]*)""#,
        ),
        "yarn.lock" => (
            "npm",
            r#"^"?(?<name>@?[^@"\s]+)@.*:\n +version:? "?(?<version>\d[^"\s]*)"#,
        ),
        "pnpm-lock.yaml" => (
            "npm",
            r"^  '?/?(?<name>@?[^@'\s:]+)@(?<version>\d[^:'(\s]*)",
        ),
        "go.mod" => (
            "Go",
            r"^(?:require )?[ \t]*(?<name>[\w.-]+\.\w+/\S+) v(?<version>\d\S*)",
        ),
        "go.sum" => ("Go", r"^(?<name>\S+) v(?<version>[^\s/]+) h1:"),
        "Gemfile.lock" => ("RubyGems", r"^    (?<name>[\w.-]+) \((?<version>\d[^)-]*)"),
        "composer.lock" => (
            "Packagist",
            r#""name":\s*"(?<name>[^"]+/[^"]+)",\s*"version":\s*"v?(?<version>\d[^"]*)""#,
        ),
        "packages.lock.json" => (
            "NuGet",
            r#""(?<name>[^"]+)":\s*\{[^{}]*?"resolved":\s*"(?<version>[^"]+)""#,
        ),
        "gradle.lockfile" => ("Maven", r"^(?<name>[^#:\s]+:[^:\s]+):(?<version>[^=\s]+)="),
        name if name.starts_with("requirements") && name.ends_with(".txt") => (
            "PyPI",
            r"^(?<name>[\w.-]+)(?:\[.*\])? *== *(?<version>[\w.!+-]+)(?:$|[\s;#])",
        ),
        _ => return None,
    })
}

/// Each with the line of its version.
pub(super) fn packages(path: &str, text: &str) -> Vec<(Package, u32)> {
    let Some((ecosystem, layout)) = layout(path) else {
        return Vec::new();
    };
    let (layout, text) = (
        Regex::new(&format!("(?m){layout}")).expect("a valid pattern"),
        text.replace("\r\n", "\n"),
    );
    let (mut counted, mut line) = (0, 1);
    let found = layout.captures_iter(&text).filter_map(|found| {
        let version = found.name("version")?;
        line += text[counted..version.start()].matches('\n').count() as u32;
        counted = version.start();
        // A crate without a registry is the workspace's own, whatever shares its name.
        let is_own = ecosystem == "crates.io"
            && !found[0].contains("source")
            && text.contains("\nsource = ");
        (!is_own).then(|| {
            (
                Package {
                    ecosystem,
                    name: found["name"].to_owned(),
                    version: version.as_str().to_owned(),
                },
                line,
            )
        })
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_layout_yields_its_pins_and_nothing_else() {
        for (path, text, expected) in [
            (
                "Cargo.lock",
                "[[package]]\nname = \"own\"\nversion = \"0.1.0\"\n\n[[package]]\nname = \"a\"\nversion = \"1.2.3\"\nsource = \"registry+x\"\n",
                "crates.io a 1.2.3 7",
            ),
            (
                "x/uv.lock",
                "version = 1\r\n[[package]]\r\nname = \"a\"\r\nversion = \"1.2\"\r\n",
                "PyPI a 1.2 4",
            ),
            (
                "Pipfile.lock",
                "{\"default\": {\n\"a\": {\n\"hashes\": [\"x\"],\n\"version\": \"==1.2\"\n}}}",
                "PyPI a 1.2 4",
            ),
            (
                "package-lock.json",
                "{\"packages\": {\"\": {\"version\": \"9.0.0\"},\n\"node_modules/b/node_modules/@s/a\": {\n\"version\": \"1.2.3\"}}}",
                "npm @s/a 1.2.3 3",
            ),
            (
                "yarn.lock",
                "\"@s/a@^1.0.0\", \"@s/a@^1.1.0\":\n  version \"1.2.3\"\n",
                "npm @s/a 1.2.3 2",
            ),
            (
                "yarn.lock",
                "__metadata:\n  version: 8\n\"a@npm:^1.0.0\":\n  version: 1.2.3\n",
                "npm a 1.2.3 4",
            ),
            (
                "pnpm-lock.yaml",
                "packages:\n  '@s/a@1.2.3(b@2.0.0)':\n    b: 2.0.0\n",
                "npm @s/a 1.2.3 2",
            ),
            (
                "go.mod",
                "module example.com/own\ngo 1.22\nrequire (\n\texample.com/a v1.2.3 // indirect\n)\n",
                "Go example.com/a 1.2.3 4",
            ),
            (
                "go.sum",
                "example.com/a v1.0.0/go.mod h1:x\nexample.com/a v1.2.3 h1:x\n",
                "Go example.com/a 1.2.3 2",
            ),
            (
                "Gemfile.lock",
                "  specs:\n    a (1.2.3-x86_64-linux)\n      b (>= 2)\n",
                "RubyGems a 1.2.3 2",
            ),
            (
                "composer.lock",
                "{\"name\": \"s/a\",\n\"version\": \"v1.2.3\"}",
                "Packagist s/a 1.2.3 2",
            ),
            (
                "packages.lock.json",
                "{\"net8.0\": {\"A\": {\"type\": \"Direct\",\n\"resolved\": \"1.2.3\"}}}",
                "NuGet A 1.2.3 2",
            ),
            (
                "gradle.lockfile",
                "# a:b:c=\ng:a:1.2.3=compile\nempty=\n",
                "Maven g:a 1.2.3 2",
            ),
            (
                "requirements-dev.txt",
                "b>=2\nc==1.*\na[x]==1.2 ; python_version > '3'\n",
                "PyPI a 1.2 3",
            ),
        ] {
            let found: Vec<String> = super::packages(path, text)
                .iter()
                .map(|(found, line)| {
                    format!(
                        "{} {} {} {line}",
                        found.ecosystem, found.name, found.version
                    )
                })
                .collect();
            assert_eq!(found, [expected], "{path}");
        }
    }
}
