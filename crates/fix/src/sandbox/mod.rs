//! The only place where a repository's code runs: under bubblewrap, on a copy that ends with the command.

mod arguments;
mod watch;

use std::fmt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use deputy_core::secrets;
use deputy_core::settings::SandboxSettings;
use deputy_git::Checkout;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use crate::tree::Draft;
pub(crate) use arguments::WORK;

/// The first line from a sandbox that is set up. Without it, a failure is not the command's.
const READY: &str = "ready";

#[derive(Clone)]
pub(crate) struct Sandbox {
    pub settings: Arc<SandboxSettings>,
    source: Arc<Checkout>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Status(i32),
    /// With the key of the limit in `[sandbox]`.
    Stopped(&'static str),
}

#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub end: End,
    /// Both streams, masked.
    pub output: String,
}

/// Dropping it ends every process inside.
pub(crate) struct Confined {
    pub process: Child,
    pub output: BufReader<ChildStdout>,
    _edits: Checkout,
}

impl Sandbox {
    /// Fails unless a command can really be run.
    pub async fn open(settings: &SandboxSettings, source: Checkout) -> Result<Self, String> {
        let sandbox = Self {
            settings: Arc::new(settings.clone()),
            source: Arc::new(source),
        };
        sandbox.run(&Draft::new(), "true").await?;
        Ok(sandbox)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.settings.timeout_secs)
    }

    /// The error is the sandbox's own failure, and says nothing about the command.
    pub async fn run(&self, draft: &Draft, command: &str) -> Result<Run, String> {
        let mut confined = self
            .start(
                draft,
                &["sh", "-c", "exec sh -c \"$0\" 2>&1 </dev/null", command],
            )
            .await?;
        let (mut output, most) = (Vec::new(), self.settings.output_kilobytes << 10);
        let overrun = self.overrun(&confined.process);
        let finish = async {
            if (&mut confined.output)
                .take(most + 1)
                .read_to_end(&mut output)
                .await? as u64
                > most
            {
                return Ok(End::Stopped("output_kilobytes"));
            }
            confined
                .process
                .wait()
                .await
                .map(|status| End::Status(status.code().unwrap_or(-1)))
        };
        let end = tokio::select! {
            end = finish => end.map_err(|error| format!("its output could not be read: {error}"))?,
            limit = overrun => End::Stopped(limit),
            () = tokio::time::sleep(self.timeout()) => End::Stopped("timeout_secs"),
        };
        let _ = confined.process.kill().await;
        Ok(Run {
            end,
            output: secrets::mask(&String::from_utf8_lossy(&output)).into_owned(),
        })
    }

    /// The caller must end it once `overrun` returns.
    pub async fn start(
        &self,
        draft: &Draft,
        command: &[impl AsRef<std::ffi::OsStr>],
    ) -> Result<Confined, String> {
        let edits = Checkout::of_files(draft).map_err(|error| error.to_string())?;
        let mut process = Command::new("bwrap")
            .args(arguments::arguments(
                &self.settings,
                self.source.path(),
                edits.path(),
            ))
            .args(command)
            // Its first process can be seen from inside, with the environment that it was given.
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| {
                format!("`bwrap` cannot be run ({error}). Install bubblewrap 0.8 or later")
            })?;
        let mut output = BufReader::new(process.stdout.take().expect("piped above"));
        let (mut first_line, mut complaint) = (String::new(), String::new());
        let mut errors = process.stderr.take().expect("piped above").take(600);
        let set_up = async {
            output.read_line(&mut first_line).await?;
            if first_line.trim_end() != READY {
                errors.read_to_string(&mut complaint).await?;
            }
            std::io::Result::Ok(())
        };
        // A busy machine may need longer for the copy than a short limit allows.
        let _ = tokio::time::timeout(self.timeout().max(Duration::from_secs(60)), set_up).await;
        if first_line.trim_end() == READY {
            return Ok(Confined {
                process,
                output,
                _edits: edits,
            });
        }
        let complaint = complaint
            .lines()
            .next()
            .unwrap_or("it did not start in time");
        Err(format!(
            "{complaint}. Check [sandbox], and that this user may create namespaces"
        ))
    }

    /// Returns the key of the limit on memory or processes, once it is passed.
    pub fn overrun(&self, process: &Child) -> impl Future<Output = &'static str> + Send + use<> {
        watch::overrun(process.id().unwrap_or(u32::MAX), Arc::clone(&self.settings))
    }
}

impl Run {
    pub fn passed(&self) -> bool {
        self.end == End::Status(0)
    }
}

/// The start and the end, where the causes and the stack traces are.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const START: usize = 1500;
        const END: usize = 5000;
        let output = self.output.trim_end();
        if output.len() > START + END {
            writeln!(
                f,
                "{}\n[...]\n{}",
                &output[..output.floor_char_boundary(START)],
                &output[output.ceil_char_boundary(output.len() - END)..]
            )?;
        } else if !output.is_empty() {
            writeln!(f, "{output}")?;
        }
        match self.end {
            End::Status(status) => write!(f, "[exit status {status}]"),
            End::Stopped(limit) => write!(f, "[stopped at the limit `sandbox.{limit}`]"),
        }
    }
}
