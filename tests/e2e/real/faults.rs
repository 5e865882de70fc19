//! Two web and three worker processes, through every kind of fault at once. The seed fixes the faults,
//! but not the moment at which each meets a job. `FAULT_PULLS` and `FAULT_SEED` choose another run.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use deputy_testkit::forge::{FakeForge, Fault, Kind, Webhook};
use deputy_testkit::model::{Reply, ScriptedModel, comment};
use deputy_testkit::{Repo, page, wait_for};
use fastrand::Rng;

use super::daemons::{Postgres, Redis};
use crate::harness::*;

const LEASE: Duration = Duration::from_secs(4);
const TIME_OUT: Duration = Duration::from_secs(5);
/// Each push changes one more of these lines, and each line has a fault of its own.
const FINDINGS: [(u32, &str); 3] = [
    (5, "An empty cart divides by zero."),
    (60, "The lock is never released."),
    (120, "Negative amounts pass unchecked."),
];
const PULLS_AT_ONCE: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    KillWorker,
    KillWeb,
    PauseWorker,
    PauseWeb,
    RestartPostgres,
    RestartRedis,
}

struct Pull {
    repo: Repo,
    forge: FakeForge,
    pushes: usize,
    seed: u64,
}

impl Pull {
    fn new(rng: &mut Rng) -> Self {
        let repo = editing(&[FINDINGS[0].0]);
        let forge = FakeForge::hosting(rng.choice(Kind::EACH).unwrap(), &repo);
        for _ in 0..rng.usize(..4) {
            let (status, is_silent) = rng
                .choice([
                    (429, false),
                    (500, false),
                    (502, false),
                    (503, false),
                    (504, true),
                ])
                .unwrap();
            // Half are aimed at the writes, where a repeat would show.
            let (request, skip) = if rng.bool() {
                ("POST ", rng.usize(..8))
            } else {
                ("", rng.usize(..25))
            };
            forge.fail(Fault {
                request: request.to_owned(),
                status,
                skip,
                times: rng.usize(1..3),
                after_storing: status != 429 && rng.bool(),
                retry_after: (status == 429).then_some(1),
                delay: if is_silent {
                    TIME_OUT + Duration::from_secs(1)
                } else {
                    Duration::ZERO
                },
            });
        }
        Self {
            repo,
            forge,
            pushes: rng.choice([0, 0, 0, 1, 1, 2]).unwrap(),
            seed: rng.u64(..),
        }
    }

    fn lines(&self) -> Vec<u32> {
        FINDINGS[..=self.pushes]
            .iter()
            .map(|(line, _)| *line)
            .collect()
    }

    /// Returns once every webhook has been acknowledged.
    fn live(&self, name: &str, webs: &Mutex<Vec<String>>) {
        let mut rng = Rng::with_seed(self.seed);
        let mut sent: Vec<Webhook> = Vec::new();
        for pushes in 0..=self.pushes {
            if pushes > 0 {
                self.repo
                    .commit("More", &[("app.py", &numbered(&self.lines()[..=pushes]))]);
                self.forge.push(&self.repo);
            }
            sent.push(
                self.forge
                    .webhook(if pushes == 0 { "opened" } else { "synchronize" }),
            );
            let repeat = (rng.u8(..3) == 0).then(|| rng.usize(..sent.len()));
            for webhook in [Some(pushes), repeat]
                .into_iter()
                .flatten()
                .map(|at| &sent[at])
            {
                wait_for("a 202", || {
                    let web = fastrand::choice(webs.lock().unwrap().clone()).unwrap();
                    let status = webhook.send(&format!("{web}/webhooks/{name}"), TIME_OUT)?;
                    assert!([202, 503].contains(&status), "{status}");
                    (status == 202).then_some(())
                });
                sleep(Duration::from_millis(rng.u64(..6000)));
            }
        }
    }

    fn complaints(&self) -> Vec<String> {
        let (mut lines, statuses): (Vec<u32>, _) = (
            self.forge
                .inline()
                .iter()
                .map(|comment| comment.line as u32)
                .collect(),
            self.forge.statuses(),
        );
        lines.sort();
        let state = self.forge.state();
        let is_of_last_head = |body: &str| {
            body.contains("Review complete")
                && body.contains(&format!("deputy:summary {}", &state.head()[..12]))
        };
        [
            (lines != self.lines())
                .then(|| format!("comments on {lines:?}, not on {:?}", self.lines())),
            (!matches!(&state.comments[..], [only] if is_of_last_head(&only.body)))
                .then(|| format!("not one summary of {}: {:#?}", state.head(), state.comments)),
            (!statuses
                .last()
                .is_some_and(|status| status.to_lowercase().starts_with("success")))
            .then(|| format!("statuses {statuses:?}")),
            state
                .reviews
                .iter()
                .any(|review| review.pending)
                .then(|| "a review that was never submitted".to_owned()),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn unreliable_model(seed: u64) -> ScriptedModel {
    let rng = Mutex::new(Rng::with_seed(seed));
    ScriptedModel::new(move |call| match rng.lock().unwrap().u8(..100) {
        0 => Some(Reply::Silence),
        1 | 2 => Some(Reply::Error {
            status: 429,
            message: "slow down".into(),
            retry_after: Some(1),
        }),
        3 | 4 => Some(Reply::error(503, "overloaded")),
        _ => (call.step == "error/reflect").then(|| {
            let shown = FINDINGS
                .iter()
                .filter(|(line, _)| call.prompt.contains(&format!("changed({line})")));
            Reply::findings(
                &shown
                    .map(|(line, text)| comment("app.py", *line, text))
                    .collect::<Vec<_>>(),
            )
        }),
    })
}

fn unfinished_jobs(web: &Server) -> Option<u32> {
    let metrics = page(&format!("{}/metrics", web.url));
    let gauge = |name: &str| {
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.parse::<u32>().ok())
    };
    Some(gauge("deputy_jobs_waiting ")? + gauge("deputy_jobs_running ")?)
}

#[test]
fn every_acknowledged_pull_request_ends_with_one_review_of_its_last_head() {
    let chosen = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let (count, seed) = (chosen("FAULT_PULLS", 30), chosen("FAULT_SEED", 1));
    let mut rng = Rng::with_seed(seed);
    let pulls: Vec<(String, Pull)> = (0..count)
        .map(|at| (format!("f{at}"), Pull::new(&mut rng)))
        .collect();
    let (mut postgres, mut redis, model) = (Postgres::new(), Redis::new(), unreliable_model(seed));
    let forges: String = pulls
        .iter()
        .map(|(name, pull)| pull.forge.settings(name))
        .collect();
    // Catching up is off, because it would hide a lost delivery.
    let deputy = Deputy::new(&format!(
        "{forges}{}timeout_secs = {time_out}\nmax_retries = 8\n[network]\ntimeout_secs = {time_out}\n[database]\nurl = '{}'\n[cache]\nredis_url = '{}'\n\
         [server]\nencryption_key = 'shared by all the processes'\n[queue]\norphan_after_secs = {}\nmax_attempts = 20\ncatch_up_secs = 0",
        model.settings(), postgres.url(), redis.url(), LEASE.as_secs(), time_out = TIME_OUT.as_secs()
    )).env("DEPUTY_LOG", "warn,deputy=info");

    // Together, on an empty database.
    let mut workers: Vec<Server> = std::thread::scope(|scope| {
        ["worker", "worker", "worker", "web", "web"]
            .map(|role| scope.spawn(|| deputy.serve_as(role)))
            .map(|starting| starting.join().unwrap())
            .into()
    });
    let mut webs = workers.split_off(3);
    let urls = Mutex::new(webs.iter().map(|web| web.url.clone()).collect::<Vec<_>>());
    let (waiting, mut dealt) = (Mutex::new(pulls.iter()), BTreeMap::new());
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..PULLS_AT_ONCE)
            .map(|_| {
                scope.spawn(|| {
                    let next = || waiting.lock().unwrap().next();
                    while let Some((name, pull)) = next() {
                        pull.live(name, &urls);
                    }
                })
            })
            .collect();
        while !senders.iter().all(|sender| sender.is_finished()) {
            use Blow::*;
            let mut round = [
                KillWorker,
                KillWorker,
                KillWeb,
                PauseWorker,
                PauseWorker,
                PauseWeb,
                RestartPostgres,
                RestartRedis,
            ];
            rng.shuffle(&mut round);
            for blow in round {
                sleep(Duration::from_millis(rng.u64(500..3000)));
                let (worker, web, down) = (
                    rng.usize(..workers.len()),
                    rng.usize(..webs.len()),
                    LEASE.mul_f64(rng.f64() * 2.0),
                );
                match blow {
                    KillWorker => {
                        workers[worker].kill();
                        workers[worker] = deputy.serve_as("worker")
                    }
                    KillWeb => {
                        webs[web].kill();
                        webs[web] = deputy.serve_as("web");
                        urls.lock().unwrap()[web] = webs[web].url.clone()
                    }
                    PauseWorker => {
                        workers[worker].signal("STOP");
                        sleep(LEASE / 2 + down);
                        workers[worker].signal("CONT")
                    }
                    PauseWeb => {
                        webs[web].signal("STOP");
                        sleep(down);
                        webs[web].signal("CONT")
                    }
                    RestartPostgres => {
                        postgres.stop();
                        sleep(down);
                        postgres.start()
                    }
                    RestartRedis => {
                        redis.stop();
                        sleep(down);
                        redis.start()
                    }
                }
                *dealt.entry(blow).or_insert(0) += 1;
            }
        }
    });

    let mut left = u32::MAX;
    while left > 0 {
        left = wait_for("another job to end", || {
            unfinished_jobs(&webs[0]).filter(|now| *now < left)
        });
    }
    let complaints: Vec<String> = pulls
        .iter()
        .flat_map(|(name, pull)| {
            pull.complaints()
                .into_iter()
                .map(move |text| format!("{name} ({:?}): {text}", pull.forge.kind))
        })
        .collect();
    assert!(
        complaints.is_empty(),
        "seed {seed}:\n{}",
        complaints.join("\n")
    );
    wait_for("the last clone to go", || {
        deputy.clones().is_empty().then_some(())
    });
    let pushes: usize = pulls.iter().map(|(_, pull)| pull.pushes).sum();
    println!(
        "seed {seed}: {count} pull requests, {pushes} pushes, {} model calls, {dealt:?}",
        model.calls().len()
    );
}
