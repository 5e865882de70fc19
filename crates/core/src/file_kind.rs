//! Tells code that people write from what is not worth a reviewer's time.

use std::fmt;

/// Larger files are data, whatever their name says.
pub const MAX_FILE_BYTES: u64 = 2 * 1024 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkipReason {
    Submodule,
    SymbolicLink,
    ModeChange,
    LfsPointer,
    Binary,
    LockFile,
    Generated,
    Minified,
    Vendored,
    Data,
    OutOfFocus,
    TooLarge { bytes: u64 },
    Ignored { pattern: String },
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Submodule => f.write_str("submodule"),
            Self::SymbolicLink => f.write_str("symbolic link"),
            Self::ModeChange => f.write_str("only the file mode changed"),
            Self::LfsPointer => f.write_str("Git LFS pointer"),
            Self::Binary => f.write_str("binary file"),
            Self::LockFile => f.write_str("lock file"),
            Self::Generated => f.write_str("generated code"),
            Self::Minified => f.write_str("minified code"),
            Self::Vendored => f.write_str("vendored code"),
            Self::Data => f.write_str("data file"),
            Self::OutOfFocus => f.write_str("the audit's plan left it out"),
            Self::TooLarge { bytes } => write!(
                f,
                "too large: {:.1} MB, and the limit is {} MB",
                *bytes as f64 / 1_048_576.0,
                MAX_FILE_BYTES >> 20
            ),
            Self::Ignored { pattern } => {
                write!(f, "ignored by the setting review.ignore_paths ({pattern})")
            }
        }
    }
}

const LOCK_FILES: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "go.sum",
    "go.work.sum",
    "Package.resolved",
    "pylock.toml",
];
const LOCK_ENDINGS: &[&str] = &[".lock", ".lockb", ".lockfile", ".lock.hcl"];
const GENERATED_ENDINGS: &[&str] = &[
    ".pb.go",
    ".pb.gw.go",
    ".pb.cc",
    ".pb.h",
    "_pb2.py",
    "_pb2.pyi",
    "_pb2_grpc.py",
    "_pb.js",
    "_pb.d.ts",
    ".g.dart",
    ".g.cs",
    ".Designer.cs",
    ".js.map",
    ".css.map",
];
const MINIFIED_ENDINGS: &[&str] = &[".min.js", ".min.mjs", ".min.css"];
const DATA_EXTENSIONS: &[&str] = &[
    "csv", "tsv", "jsonl", "ndjson", "geojson", "svg", "po", "pot", "log",
];
const DOC_EXTENSIONS: &[&str] = &["md", "mdx", "markdown", "rst", "adoc"];
const VENDOR_FOLDERS: &[&str] = &["node_modules", "bower_components", "third_party", "_vendor"];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

pub fn is_documentation(path: &str) -> bool {
    let name = file_name(path);
    let plain_text =
        extension(name) == "txt" && path.split('/').any(|part| matches!(part, "doc" | "docs"));
    plain_text
        || DOC_EXTENSIONS.contains(&extension(name))
        || [
            "README",
            "CHANGELOG",
            "CHANGES",
            "LICENSE",
            "NOTICE",
            "AUTHORS",
        ]
        .contains(&name.trim_end_matches(".txt"))
}

pub fn is_test(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "test",
        "tests",
        "testing",
        "__tests__",
        "__mocks__",
        "spec",
        "e2e",
        "testdata",
        "fixtures",
    ];
    const ENDINGS: &[&str] = &[
        "_test", "_tests", "_spec", ".test", ".spec", ".e2e", "Test", "Tests",
    ];
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.starts_with("test_")
        || stem == "conftest"
        || ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || folder(path).split('/').any(|part| FOLDERS.contains(&part))
}

/// What a file's name alone rules out.
pub fn skip_by_path(path: &str) -> Option<SkipReason> {
    let name = file_name(path);
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if LOCK_FILES.contains(&name) || ends_with(LOCK_ENDINGS) {
        Some(SkipReason::LockFile)
    } else if ends_with(MINIFIED_ENDINGS) {
        Some(SkipReason::Minified)
    } else if ends_with(GENERATED_ENDINGS) || name.contains(".generated.") {
        Some(SkipReason::Generated)
    } else if path.starts_with("vendor/")
        || folder(path)
            .split('/')
            .any(|part| VENDOR_FOLDERS.contains(&part))
    {
        Some(SkipReason::Vendored)
    } else {
        DATA_EXTENSIONS
            .contains(&extension(name))
            .then_some(SkipReason::Data)
    }
}

/// What a file's content rules out.
pub fn skip_by_content(path: &str, content: &str) -> Option<SkipReason> {
    const LONGEST_WRITTEN_LINES: usize = 400;
    const LARGEST_WRITTEN_JSON: usize = 256 * 1024;
    if content.starts_with("version https://git-lfs.github.com/spec/") {
        return Some(SkipReason::LfsPointer);
    }
    if is_documentation(path) {
        return None;
    }
    if content.lines().take(8).any(is_generated_notice) {
        return Some(SkipReason::Generated);
    }
    let structured = matches!(extension(path), "json" | "xml" | "txt");
    let dense =
        content.len() > 4096 && content.len() / content.lines().count() > LONGEST_WRITTEN_LINES;
    if structured && (dense || content.len() > LARGEST_WRITTEN_JSON) {
        return Some(SkipReason::Data);
    }
    (dense && matches!(extension(path), "js" | "mjs" | "cjs" | "css" | "html"))
        .then_some(SkipReason::Minified)
}

fn is_generated_notice(line: &str) -> bool {
    let line = line.trim_start();
    if !["#", "//", "/*", "*", "--", "<!--", ";"]
        .iter()
        .any(|opening| line.starts_with(opening))
    {
        return false;
    }
    let line = line.to_ascii_lowercase();
    let notices = [
        "@generated",
        "<auto-generated",
        "file is auto-generated",
        "file was auto-generated",
        "file is automatically generated",
        "file was automatically generated",
    ];
    (line.contains("generated") && line.contains("do not edit"))
        || notices.iter().any(|notice| line.contains(notice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_rule_a_file_out() {
        assert_eq!(skip_by_path("web/yarn.lock"), Some(SkipReason::LockFile));
        assert_eq!(skip_by_path("api/user.pb.go"), Some(SkipReason::Generated));
        assert_eq!(
            skip_by_path("a/node_modules/b/index.js"),
            Some(SkipReason::Vendored)
        );
        for path in [
            "src/lock.rs",
            "src/vendor/invoice.py",
            "package.json",
            "generated_ids.py",
        ] {
            assert_eq!(skip_by_path(path), None, "{path}");
        }
    }

    #[test]
    fn only_a_comment_at_the_top_marks_generated_code() {
        let notice = "// Code generated by stringer. DO NOT EDIT.\n";
        assert_eq!(skip_by_content("a.go", notice), Some(SkipReason::Generated));
        assert_eq!(
            skip_by_content("a.go", &format!("header := `{notice}`")),
            None
        );
        assert_eq!(
            skip_by_content("a.js", &"a();".repeat(2000)),
            Some(SkipReason::Minified)
        );
    }

    #[test]
    fn tests_are_known_by_their_paths() {
        for path in [
            "tests/app.py",
            "a/test_b.py",
            "a/b.test.tsx",
            "a/b_test.go",
            "a/CartTest.java",
        ] {
            assert!(is_test(path), "{path}");
        }
        assert!(!is_test("src/latest.py") && !is_test("src/testing.py"));
    }
}
