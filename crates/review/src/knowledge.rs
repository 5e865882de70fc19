//! What a team has written down for reviewers: guides in Markdown, and ast-grep rules.

use deputy_core::file_kind::{extension, file_name, folder, skip_by_path};
use deputy_core::secrets;
use deputy_core::settings::{PathPatterns, ReviewOptions};
use deputy_core::text::shorten;
use deputy_git::{GitError, Repository, TreeEntry};
use deputy_syntax::Rule;

const RULE_CONFIG: &str = "sgconfig.yml";
const MOST_FILES: usize = 500;

#[derive(Default)]
pub(crate) struct Knowledge {
    guides: Vec<Guide>,
    pub rules: Vec<Rule>,
    rule_paths: PathPatterns,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
struct Guide {
    source: String,
    /// Globs. Empty for the whole repository.
    scope: Vec<String>,
    text: String,
}

impl Knowledge {
    pub fn read(
        repository: &Repository,
        commit: &str,
        options: &ReviewOptions,
    ) -> Result<Self, GitError> {
        let (files, ignored) = (
            repository.files(commit)?,
            PathPatterns::new(&options.ignore_paths),
        );
        let mut blobs = repository.blobs()?;
        let mut read = |file: &TreeEntry| {
            blobs
                .read(&file.blob)
                .map(|blob| blob.into_text().unwrap_or_default())
        };
        let config = files
            .iter()
            .find(|file| file.path == RULE_CONFIG)
            .map(&mut read)
            .transpose()?;
        let folders: Vec<String> = config
            .iter()
            .flat_map(|config| Rule::folders(config.as_str()))
            .map(|folder| format!("/{}", folder.trim_start_matches("./")))
            .collect();
        let rule_paths = PathPatterns::lenient(
            options
                .rule_paths
                .iter()
                .map(|pattern| pattern.as_str())
                .chain(folders.iter().map(String::as_str)),
        );

        let mut knowledge = Self {
            rule_paths,
            ..Self::default()
        };
        let ours: Vec<&TreeEntry> = files
            .iter()
            .filter(|file| {
                knowledge.is_read_from(&file.path) && ignored.matching(&file.path).is_none()
            })
            .collect();
        if ours.len() > MOST_FILES {
            knowledge.warnings.push(format!(
                "Only the first {MOST_FILES} of {} guides and rule files were read.",
                ours.len()
            ));
        }
        for file in ours
            .into_iter()
            .filter(|file| file.path != RULE_CONFIG)
            .take(MOST_FILES)
        {
            let text = read(file)?;
            if is_guide(&file.path) {
                knowledge
                    .guides
                    .extend(Guide::parse(&file.path, text.as_str()));
            } else {
                match Rule::parse(text.as_str()) {
                    Ok(rules) => knowledge.rules.extend(rules),
                    Err(why) => knowledge.warnings.push(format!(
                        "The rules in `{}` were not applied: {why}. Try them with `ast-grep scan`.",
                        file.path
                    )),
                }
            }
        }
        Ok(knowledge)
    }

    pub fn is_read_from(&self, path: &str) -> bool {
        is_guide(path)
            || path == RULE_CONFIG
            || matches!(extension(path), "yml" | "yaml") && self.rule_paths.matching(path).is_some()
    }

    /// What applies to these files, and a warning if not all of it fits.
    pub fn guidance(
        &self,
        options: &ReviewOptions,
        paths: &[String],
        most_bytes: usize,
    ) -> (String, Option<String>) {
        let setting = |scope: Option<&String>, text: &str| Guide {
            source: "the settings".to_owned(),
            scope: scope.cloned().into_iter().collect(),
            text: secrets::mask(text.trim()).into_owned(),
        };
        let from_settings = std::iter::once(setting(None, &options.instructions)).chain(
            options
                .path_instructions
                .iter()
                .map(|(pattern, text)| setting(Some(pattern), text)),
        );
        let mut blocks: Vec<(String, String)> = Vec::new();
        for guide in from_settings
            .chain(self.guides.iter().cloned())
            .filter(|guide| !guide.text.is_empty())
        {
            let scope = PathPatterns::lenient(guide.scope.iter().map(String::as_str));
            let applies =
                guide.scope.is_empty() || paths.iter().any(|path| scope.matching(path).is_some());
            if applies && !blocks.iter().any(|(_, text)| *text == guide.text) {
                let limit = if guide.scope.is_empty() {
                    String::new()
                } else {
                    format!(", for {} only", guide.scope.join(", "))
                };
                blocks.push((format!("From {}{limit}:\n", guide.source), guide.text));
            }
        }
        let join = |longest: usize| {
            blocks
                .iter()
                .map(|(heading, text)| format!("{heading}{}", shorten(text, longest)))
                .collect::<Vec<_>>()
                .join("\n\n")
        };
        // The longest are cut first, so that one large guide cannot crowd out a short, local rule.
        let mut longest = most_bytes;
        while longest > 100 && join(longest).len() > most_bytes {
            longest = longest * 19 / 20;
        }
        let is_cut = join(usize::MAX).len() > most_bytes;
        (shorten(&join(longest), most_bytes).into_owned(), is_cut.then(|| "The team's guides were cut to fit. Put what matters to reviews into a short `REVIEW.md`.".to_owned()))
    }
}

fn is_guide(path: &str) -> bool {
    let is_copilots = path == ".github/copilot-instructions.md"
        || path.starts_with(".github/instructions/") && path.ends_with(".instructions.md");
    is_copilots
        || matches!(file_name(path), "AGENTS.md" | "CLAUDE.md" | "REVIEW.md")
            && skip_by_path(path).is_none()
}

impl Guide {
    fn parse(path: &str, content: &str) -> Option<Self> {
        let content = content.replace("\r\n", "\n");
        let (front, text) = content
            .strip_prefix("---\n")
            .and_then(|rest| rest.split_once("\n---"))
            .unwrap_or(("", &content));
        let field = |name: &str| {
            front
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        };
        // `@AGENTS.md` only points to a guide that is read anyway.
        if field("excludeAgent").is_some_and(|agents| agents.contains("code-review"))
            || text.split_whitespace().all(|word| word.starts_with('@'))
        {
            return None;
        }
        let home = folder(path)
            .trim_end_matches(".github")
            .trim_end_matches(".claude")
            .trim_end_matches('/');
        let scope = match field("applyTo") {
            Some(globs) => split_globs(globs),
            None if home.is_empty() || path.starts_with(".github/instructions/") => Vec::new(),
            None => vec![format!("/{}/", home.replace('[', "[[]"))],
        };
        Some(Self {
            source: path.to_owned(),
            scope,
            text: text.trim().to_owned(),
        })
    }
}

/// A comma inside braces belongs to its glob.
fn split_globs(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    list.trim()
        .trim_start_matches('[')
        .trim_end_matches(']')
        .split(is_separator)
        .map(|glob| glob.trim().trim_matches(['"', '\'']).to_owned())
        .filter(|glob| !glob.is_empty())
        .collect()
}
