//! How the dashboard's pages slow down as reviews pile up. docs/performance.md has the method and figures.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use deputy_testkit::web::Visitor;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: [u32; 2] = [1000, 100_000];
const ROUNDS: usize = 41;
const MOST_TIMES_SLOWER: f64 = 3.0;
const PAGES: [&str; 13] = [
    "/",
    "/reviews",
    "/reviews?q=shop",
    "/reviews?q=acme+500",
    "/reviews?q=nothing",
    "/reviews?all=true&state=failed",
    "/reviews?before=00000500",
    "/reviews/00000500",
    "/agents",
    "/agents/preview?name=error&agents.%7Bname%7D.threshold=0.8",
    "/analytics?days=365",
    "/experiment",
    "/audit",
];

struct Server {
    process: Child,
    admin: Visitor,
    _folder: tempfile::TempDir,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn serve(reviews: u32) -> Result<Server> {
    let folder = tempfile::tempdir()?;
    let variables = [
        ("DEPUTY_SERVER__LISTEN", "127.0.0.1:0"),
        ("DEPUTY_SERVER__ADMIN_TOKEN", "admin"),
        ("DEPUTY_SERVER__LOG_FORMAT", "text"),
    ];
    let mut command = Command::new(env!("CARGO_BIN_EXE_deputy"));
    command
        .args(["serve", "--role", "web"])
        .current_dir(&folder)
        .env_clear()
        .env("PATH", std::env::var("PATH")?)
        .env("HOME", folder.path())
        .envs(variables);
    let mut process = command.stderr(Stdio::piped()).spawn()?;
    let mut log = BufReader::new(process.stderr.as_mut().ok_or("no log")?).lines();
    let url = log
        .find_map(|line| Some(line.ok()?.split_once("listening on ")?.1.to_owned()))
        .ok_or("the server did not start")?;

    let database = rusqlite::Connection::open(folder.path().join("data/deputy.sqlite"))?;
    database.execute_batch(&format!(
        "BEGIN; CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < {reviews})
         SELECT i, printf('%08d', i) AS id, unixepoch() * 1000 - ({reviews} - i) * (80 * 86400000 / {reviews}) AS at, 50 + i * 37 % 50 AS confidence, 'Change the total' AS title,
                iif(i % 4, 'shop', 'billing') AS name, iif(i % 11 = 0, 'security', iif(i % 17 = 0, 'performance', 'error')) AS agent FROM c;
         {} COMMIT; PRAGMA wal_checkpoint(TRUNCATE);", include_str!("seed.sql")))?;
    let admin = Visitor::of(&url);
    admin.send("POST", "/sign-in", &[("token", "admin")]);
    Ok(Server {
        process,
        admin,
        _folder: folder,
    })
}

fn main() -> Result<()> {
    let servers = [serve(SIZES[0])?, serve(SIZES[1])?];
    let mut worst: f64 = 0.0;
    for page in PAGES {
        let mut times: [Vec<Duration>; 2] = Default::default();
        // In turns, so that both meet the same noise.
        for (server, size) in servers.iter().zip(0..2).cycle().take(2 * ROUNDS) {
            let start = Instant::now();
            if server.admin.get(page).status != 200 {
                return Err(format!("{page} was not shown").into());
            }
            times[size].push(start.elapsed());
        }
        let first = times[1][0].div_duration_f64(times[0][0]);
        let [few, many] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        println!(
            "{:.2} times as long ({few:.1?} with few; first view {first:.1} times) {page}",
            many.div_duration_f64(few)
        );
        worst = worst.max(many.div_duration_f64(few));
    }
    if worst <= MOST_TIMES_SLOWER {
        Ok(())
    } else {
        Err(format!("a page is {worst:.1} times slower").into())
    }
}
