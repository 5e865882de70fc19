use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use deputy_testkit::forge::{FakeForge, Kind, Webhook};
use deputy_testkit::model::{Call, Comment, Reply, ScriptedModel, comment};
use deputy_testkit::web::Visitor;
use deputy_testkit::{Repo, request, wait_for};
use serde_json::Value;
use tempfile::TempDir;

const SERVER_DEFAULTS: [(&str, &str); 8] = [
    ("DEPUTY_SERVER__WORKER_LISTEN", "127.0.0.1:0"),
    ("DEPUTY_SERVER__LOG_FORMAT", "text"),
    ("DEPUTY_SERVER__LISTEN", "127.0.0.1:0"),
    ("DEPUTY_SERVER__ADMIN_TOKEN", "admin"),
    ("DEPUTY_QUEUE__DEBOUNCE_SECS", "0"),
    ("DEPUTY_QUEUE__RETRY_AFTER_SECS", "0"),
    ("DEPUTY_EMBEDDINGS__MODEL", "none"),
    ("DEPUTY_LOG", "warn,deputy=trace"),
];

/// An installation with a home, a temporary folder and settings of its own.
pub struct Deputy {
    pub home: TempDir,
    pub environment: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

impl Deputy {
    pub fn new(settings: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("settings.toml"), settings).unwrap();
        std::fs::create_dir(home.path().join("tmp")).unwrap();
        Self {
            home,
            environment: SERVER_DEFAULTS
                .map(|(name, value)| (name, value.to_owned()))
                .into(),
        }
    }

    pub fn env(mut self, name: &'static str, value: &str) -> Self {
        self.environment.push((name, value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = std::env::current_exe()
            .unwrap()
            .parent()
            .unwrap()
            .with_file_name("deputy");
        assert!(
            binary.exists(),
            "run the tests with --workspace, which builds the binary"
        );
        let mut command = Command::new(binary);
        command
            .args(arguments)
            .args(["--config", "settings.toml"])
            .current_dir(self.home.path())
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path())
            .env("TMPDIR", self.path("tmp"));
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Run {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Runs a command on a repository, with JSON output.
    pub fn on(&self, repo: &Repo, arguments: &[&str]) -> Run {
        self.run(
            &[
                arguments,
                &["--format", "json", "--repo", repo.path().to_str().unwrap()],
            ]
            .concat(),
        )
    }

    pub fn review(&self, repo: &Repo) -> Run {
        self.on(repo, &["review"])
    }

    pub fn serve(&self) -> Server {
        self.serve_as("all")
    }

    pub fn serve_as(&self, role: &str) -> Server {
        let log = tempfile::NamedTempFile::new_in(self.home.path())
            .unwrap()
            .keep()
            .unwrap()
            .1;
        let output = || File::options().append(true).open(&log).unwrap();
        let process = self
            .command(&["serve", "--role", role])
            .stdout(output())
            .stderr(output())
            .spawn()
            .unwrap();
        let mut server = Server {
            process,
            url: String::new(),
            log,
        };
        server.url = wait_for("the server to listen", || {
            assert!(
                server.process.try_wait().unwrap().is_none(),
                "the server ended"
            );
            let log = server.log();
            let rest = log.split_once("listening on ")?.1;
            Some(rest[..rest.find(['\n', '"'])?].to_owned())
        });
        server
    }

    pub fn clones(&self) -> Vec<PathBuf> {
        std::fs::read_dir(self.path("tmp"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }
}

pub fn signal(process: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", process.id())])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Server {
    process: Child,
    pub url: String,
    log: PathBuf,
}

impl Server {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn deliver_to(&self, forge: &str, webhook: &Webhook) -> u16 {
        webhook
            .send(
                &format!("{}/webhooks/{forge}", self.url),
                Duration::from_secs(120),
            )
            .unwrap()
    }

    pub fn deliver(&self, webhook: &Webhook) -> u16 {
        self.deliver_to("forge", webhook)
    }

    /// Signed in with the admin token.
    pub fn admin(&self) -> Visitor {
        let admin = Visitor::of(&self.url);
        assert_eq!(
            admin.send("POST", "/sign-in", &[("token", "admin")]).status,
            303
        );
        admin
    }

    pub fn change(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        request(
            method,
            &format!("{}/api/v1/{path}", self.url),
            &[("authorization", "Bearer admin")],
            &body.to_string(),
        )
    }

    pub fn api(&self, path: &str) -> Value {
        request(
            "GET",
            &format!("{}/api/v1/{path}", self.url),
            &[("authorization", "Bearer admin")],
            "",
        )
        .1
    }

    /// Waits until every delivery has ended, and returns them, newest first.
    pub fn settle(&self) -> Vec<Value> {
        wait_for("the queue to empty", || {
            let reviews = self.api("reviews?all=true&limit=500")["reviews"]
                .as_array()
                .unwrap()
                .clone();
            reviews
                .iter()
                .all(|review| !review["finished_at"].is_null())
                .then_some(reviews)
        })
    }

    pub fn signal(&self, name: &str) {
        signal(&self.process, name);
    }

    pub fn wait(&mut self) -> Option<i32> {
        wait_for("the server to end", || self.process.try_wait().unwrap()).code()
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// A server, a forge with one pull request, and a model.
pub struct Scene {
    pub server: Server,
    pub deputy: Deputy,
    pub forge: FakeForge,
    pub model: ScriptedModel,
    pub repo: Repo,
}

impl Scene {
    pub fn new(kind: Kind, repo: Repo, comments: &[Comment]) -> Self {
        Self::with(kind, repo, ScriptedModel::reporting(comments), "")
    }

    /// `settings` go on in the model's section.
    pub fn with(kind: Kind, repo: Repo, model: ScriptedModel, settings: &str) -> Self {
        let forge = FakeForge::hosting(kind, &repo);
        let deputy = Deputy::new(&format!(
            "{}{}{settings}",
            forge.settings("forge"),
            model.settings()
        ));
        Self {
            server: deputy.serve(),
            deputy,
            forge,
            model,
            repo,
        }
    }

    /// Sends a webhook, and returns what became of it.
    pub fn happen(&self, action: &str) -> Value {
        self.announce(action);
        self.server.settle().remove(0)
    }

    pub fn announce(&self, action: &str) {
        assert_eq!(self.server.deliver(&self.forge.webhook(action)), 202);
    }

    /// Someone comments. Returns the bot's answer, if it gave one.
    pub fn ask(
        &self,
        author: &str,
        thread: Option<&deputy_testkit::forge::Comment>,
        body: &str,
    ) -> Option<String> {
        let before = self.forge.answers().len();
        assert!([200, 202].contains(&self.server.deliver(&self.forge.say(author, thread, body))));
        self.server.settle();
        let mut answers = self.forge.answers().split_off(before);
        assert!(answers.len() <= 1, "{answers:#?}");
        answers.pop().map(|answer| answer.body)
    }

    /// Holds a review at its first model calls.
    pub fn open_and_hold(&self) {
        self.model.hold(true);
        self.announce("opened");
        wait_for("the review to start", || {
            self.model.calls_to("error/review").pop()
        });
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        self.repo.commit("More", files);
        self.forge.push(&self.repo);
    }

    pub fn report(&self, review: &Value) -> Value {
        self.server
            .api(&format!("reviews/{}", review["id"].as_str().unwrap()))["report"]
            .clone()
    }

    /// Each inline comment's path and line.
    pub fn anchors(&self) -> Vec<String> {
        let mut anchors: Vec<String> = self
            .forge
            .inline()
            .iter()
            .map(|comment| format!("{}:{}", comment.path, comment.line))
            .collect();
        anchors.sort();
        anchors
    }
}

/// 200 lines, of which these differ from the rest.
pub fn numbered(changed: &[u32]) -> String {
    (1..=200)
        .map(|n| {
            format!(
                "value_{n} = {}({n})\n",
                if changed.contains(&n) {
                    "changed"
                } else {
                    "compute"
                }
            )
        })
        .collect()
}

/// A change to these lines of `app.py`.
pub fn editing(lines: &[u32]) -> Repo {
    Repo::changing(
        &[
            ("app.py", &numbered(&[])),
            ("other.py", "one = 1\ntwo = 2\n"),
        ],
        &[("app.py", &numbered(lines))],
    )
}

/// One field of each item of a JSON list.
pub fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, unwanted: &str) {
    let text = text.to_string();
    assert!(
        !text.contains(unwanted),
        "did not expect {unwanted:?} in:\n{text}"
    );
}

/// A local review of `editing(&[5, 40])`. `settings` go on in the model's section.
pub fn review(model: &ScriptedModel, settings: &str) -> Run {
    Deputy::new(&format!("{}{settings}", model.settings())).review(&editing(&[5, 40]))
}

pub fn one_finding(call: &Call) -> Option<Reply> {
    (call.step == "error/reflect").then(|| Reply::findings(&[comment("app.py", 5, "Fails.")]))
}

/// The agents that were asked for a first pass, sorted.
pub fn agents_called(model: &ScriptedModel) -> Vec<String> {
    let steps = model
        .calls()
        .into_iter()
        .filter_map(|call| call.step.strip_suffix("/review").map(str::to_owned));
    steps
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}
