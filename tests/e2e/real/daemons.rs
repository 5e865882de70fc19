//! A PostgreSQL and a Redis of a test's own, which it may stop.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use deputy_testkit::wait_for;
use tempfile::TempDir;

use super::service;
use crate::harness::signal;

const NOBODY: u32 = 65534;

/// Below those that the system hands out, so that it stays free while its server is down.
fn free_port() -> String {
    std::iter::repeat_with(|| fastrand::u16(10_000..20_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
        .to_string()
}

pub struct Postgres {
    folder: TempDir,
    port: String,
    process: Option<Child>,
}

impl Postgres {
    pub fn new() -> Self {
        let mut postgres = Self {
            folder: tempfile::tempdir().unwrap(),
            port: free_port(),
            process: None,
        };
        // It refuses to run as root.
        if postgres.owner() == 0 {
            chown(postgres.folder.path(), Some(NOBODY), None).unwrap();
        }
        assert!(
            postgres
                .command("initdb")
                .args([
                    "--no-sync",
                    "--username=postgres",
                    "--auth=trust",
                    "--encoding=UTF8",
                    "."
                ])
                .status()
                .unwrap()
                .success()
        );
        postgres.start();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&mut self) {
        self.process = Some(
            self.command("postgres")
                .args(["-D", ".", "-h", "127.0.0.1", "-k", "", "-p", &self.port])
                .spawn()
                .unwrap(),
        );
        wait_for("PostgreSQL", || {
            self.command("pg_isready")
                .args(["-h", "127.0.0.1", "-p", &self.port])
                .status()
                .unwrap()
                .success()
                .then_some(())
        });
    }

    /// As in a crash: the next start must recover from the log.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            signal(&process, "QUIT");
            process.wait().unwrap();
        }
    }

    fn owner(&self) -> u32 {
        self.folder.path().metadata().unwrap().uid()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(format!("{}/{program}", service("POSTGRES_BIN")));
        command
            .uid(self.owner())
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Redis {
    port: String,
    process: Option<Child>,
}

impl Redis {
    pub fn new() -> Self {
        let mut redis = Self {
            port: free_port(),
            process: None,
        };
        redis.start();
        redis
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self) {
        self.process = Some(
            Command::new(service("REDIS_SERVER"))
                .args(["--bind", "127.0.0.1", "--port", &self.port, "--save", ""])
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_for("Redis", || {
            redis::Client::open(self.url())
                .unwrap()
                .get_connection()
                .ok()
        });
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.stop();
    }
}
