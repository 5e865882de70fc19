//! The command line. Users' scripts depend on these names.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use deputy_core::finding::Severity;
use deputy_core::settings::Pattern;
use deputy_eval::Variant;

/// Diff Deputy reviews pull requests: it sees the whole repository, and says little.
#[derive(Debug, Parser)]
#[command(
    name = "deputy",
    version,
    after_help = "Exit status: 0 done; 1 findings at or above --fail-on; 2 a wrong call or setting; 3 a configured part failed."
)]
pub struct Arguments {
    /// The operator's settings [default: ~/.config/deputy/config.toml, if it exists]
    #[arg(long, global = true, env = "DEPUTY_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Take webhooks and review pull requests
    Serve(Serve),
    /// Review a pull request or a local change, or audit files
    Review(Review),
    /// Show the related code that the agents would see for a change
    Context(Context),
    /// Rank the files that a bug report points to, without a language model
    Search(Search),
    /// Write a patch for a bug report, and test it if the sandbox is on
    Fix(Fix),
    /// Find where a translation behaves unlike its source
    Port(Port),
    /// Give the agents reference text on languages and libraries
    #[command(subcommand)]
    Docs(Docs),
    /// Measure review quality on changes with known faults
    Eval(Eval),
    /// Try every configured service, and say how to mend what fails
    Doctor,
    /// Back up, restore or move the server's database
    #[command(subcommand, name = "db")]
    Database(Database),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Subcommand)]
pub enum Database {
    /// Write all records to a new file; the server may be running
    Backup { file: PathBuf },
    /// Read a backup into an empty database of either kind
    Restore { file: PathBuf },
    /// Copy the SQLite database in server.data_dir to the empty one in database.url
    Move,
}

#[derive(Debug, Args)]
pub struct Serve {
    /// Take webhooks, work on reviews, or both
    #[arg(long, value_enum, default_value_t = Role::All)]
    pub role: Role,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Role {
    All,
    Web,
    Worker,
}

#[derive(Debug, Args)]
pub struct ChangeSelection {
    /// The repository, or any folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    pub repo: PathBuf,
    /// Compare with the merge base of this revision [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// The changed revision [default: the working tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
}

#[derive(Debug, Args)]
pub struct Review {
    /// A pull request's web address [default in CI: the job's pull request]
    #[arg(value_name = "PR_URL", conflicts_with_all = ["base", "head"])]
    pub url: Option<String>,
    /// Post the review on the pull request
    #[arg(long, conflicts_with_all = ["base", "head", "paths"])]
    pub post: bool,
    #[command(flatten)]
    pub change: ChangeSelection,
    /// Audit the files that match, as they are; with --base, review only their changes
    #[arg(long, value_name = "GLOB", num_args = 1.., value_parser = |glob: &str| Pattern::try_from(glob.to_owned()))]
    pub paths: Vec<Pattern>,
    /// What to look for, in plain words
    #[arg(long, value_name = "TEXT")]
    pub focus: Option<String>,
    /// Add another analyser's results on the changed lines; may be repeated
    #[arg(long, value_name = "FILE")]
    pub sarif: Vec<PathBuf>,
    /// Exit with 1 if a finding is this severe or worse: critical, high, medium or low
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    #[arg(long, value_enum, default_value_t = ReportFormat::Text)]
    pub format: ReportFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Markdown,
    Sarif,
}

#[derive(Debug, Args)]
pub struct Context {
    #[command(flatten)]
    pub change: ChangeSelection,
    /// How much to show [default: the setting review.context_budget, 8000]
    #[arg(long, value_name = "TOKENS")]
    pub budget: Option<u32>,
    /// Use only these ways of finding code [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    pub sources: Vec<Source>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Source {
    Graph,
    Lexical,
    Semantic,
}

#[derive(Debug, Args)]
pub struct Search {
    /// The repository, or any folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    pub repo: PathBuf,
    /// The revision to search [default: the working tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// How many files to list
    #[arg(long, default_value_t = 20)]
    pub limit: u32,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// The bug report, or - to read it from standard input
    #[arg(required = true)]
    pub query: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Fix {
    /// The repository, or any folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    pub repo: PathBuf,
    /// The revision to repair [default: the working tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Apply the patch to the working tree
    #[arg(long, conflicts_with = "head")]
    pub apply: bool,
    /// Only read the code, or reproduce the bug in the sandbox [default: a model picks]
    #[arg(long, value_enum)]
    pub path: Option<FixPath>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// The bug report, a .md, .txt or .log file with it, or - for standard input
    #[arg(required = true)]
    pub report: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FixPath {
    Static,
    Dynamic,
}

#[derive(Debug, Args)]
pub struct Port {
    /// The file that was translated
    pub source: PathBuf,
    /// Its translation
    pub target: PathBuf,
    /// Exit with 1 if a finding is this severe or worse: critical, high, medium or low
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    #[arg(long, value_enum, default_value_t = ReportFormat::Text)]
    pub format: ReportFormat,
}

#[derive(Debug, Subcommand)]
pub enum Docs {
    /// Add .d.ts files, Python's documentation, DevDocs sets, or a .toml file of notes
    Import {
        /// Files or folders
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The language of a DevDocs set [default: its folder's name]
        #[arg(long)]
        language: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum PortVersion {
    Faulty,
    Corrected,
}

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Eval {
    #[command(subcommand)]
    pub command: Option<EvalCommand>,
    /// The cases, one JSON object on each line
    #[arg(required = true, value_name = "CASES.jsonl")]
    pub cases: Option<PathBuf>,
    /// The folder with the cases' repositories, as OWNER+NAME/repo, OWNER/NAME or NAME
    #[arg(long, required = true, value_name = "DIR")]
    pub repos: Option<PathBuf>,
    /// Any of full, baseline, no-context, no-tools, no-reflection and no-verifier
    #[arg(long, value_delimiter = ',', default_value = "full")]
    pub variants: Vec<Variant>,
    /// Where finished cases are kept, so that a run can resume [default: ~/.cache/deputy/eval]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Use only this many cases, drawn with a fixed seed
    #[arg(long, value_name = "N")]
    pub sample: Option<std::num::NonZeroUsize>,
    /// For cases of ports: which translations to review
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "faulty,corrected"
    )]
    pub versions: Vec<PortVersion>,
    /// Take nothing from an earlier run
    #[arg(long)]
    pub fresh: bool,
    /// How many cases to work on at once
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    pub jobs: u8,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(Debug, Subcommand)]
pub enum EvalCommand {
    /// Build cases from a repository's own bug fixes, and print them
    Mine(Mine),
}

#[derive(Debug, Args)]
pub struct Mine {
    /// The repository, or any folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    pub repo: PathBuf,
    /// What the cases call the repository [default: its folder's name]
    #[arg(long)]
    pub name: Option<String>,
    /// Go back from this revision
    #[arg(long, default_value = "HEAD", value_name = "REV")]
    pub head: String,
    /// Go no further back than this
    #[arg(long, value_name = "DATE")]
    pub since: Option<String>,
    /// How many cases with bugs to look for
    #[arg(long, default_value_t = 20)]
    pub limit: usize,
    /// How many clean changes to add
    #[arg(long, default_value_t = 5)]
    pub clean: usize,
    /// Leave out changes with more changed lines
    #[arg(long, default_value_t = 400)]
    pub max_lines: u32,
    /// Have the judge model drop the faults that no reviewer could have seen
    #[arg(long)]
    pub screen: bool,
}
