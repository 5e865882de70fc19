//! How often ports are noticed, and how often other changes are taken for one. docs/performance.md has the figures.

mod copies;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use copies::{Result, copy_of, git};
use deputy_core::settings::Settings;
use deputy_git::Repository;
use deputy_review::{Engine, Subject};
use serde_json::Value;

fn text<'a>(case: &'a Value, key: &str) -> &'a str {
    case[key].as_str().unwrap_or_default()
}

fn cases(file: &str) -> Result<Vec<Value>> {
    Ok(std::fs::read_to_string(file)?
        .lines()
        .map(serde_json::from_str)
        .collect::<std::result::Result<_, _>>()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let [ports, others, repos] = &arguments[..] else {
        return Err("pass PORTS.jsonl OTHER_CHANGES.jsonl REPOS".into());
    };
    let (settings, cache, repos) = (Settings::default(), tempfile::tempdir()?, Path::new(repos));
    let engine = Engine::new(
        &settings,
        cache.path(),
        &deputy_http::Client::new(&settings.network)?,
    );
    let detect = async |repository: Repository,
                        ends: [String; 2]|
           -> Result<Vec<(String, String)>> {
        Ok(engine
            .ports(Subject::new(&Arc::new(repository), ends.clone(), &ends[0], &settings).await?)
            .await?)
    };

    // The files' names differ, so only their contents can tell.
    let (ports, mut noticed) = (cases(ports)?, [0; 2]);
    for case in &ports {
        let file = |name: &str| -> Result<(String, Vec<u8>)> {
            Ok((
                name.to_owned(),
                git(
                    &copy_of(repos, text(case, "repo"))?,
                    &[
                        "show",
                        &format!("{}:{}/{name}", text(case, "commit"), text(case, "dir")),
                    ],
                )?
                .into_bytes(),
            ))
        };
        let (source, target) = (file("source.py")?, file("target.js")?);
        for (count, head) in noticed.iter_mut().zip([
            BTreeMap::from([target.clone()]),
            [source.clone(), target].into(),
        ]) {
            let (repository, trees) = Repository::holding([[source.clone()].into(), head])?;
            if detect(repository, trees).await?.is_empty() {
                eprintln!("missed {}", text(case, "id"));
            } else {
                *count += 1;
            }
        }
    }
    println!(
        "noticed {} of {} with the source removed, and {} with it kept",
        noticed[0],
        ports.len(),
        noticed[1]
    );

    let (others, mut alarms) = (cases(others)?, 0);
    for case in &others {
        let found = detect(
            Repository::open(&copy_of(repos, text(case, "repo"))?)?,
            ["base", "head"].map(|end| text(case, end).to_owned()),
        )
        .await?;
        if !found.is_empty() {
            eprintln!(
                "{} at {:.8}: {found:?}",
                text(case, "repo"),
                text(case, "head")
            );
            alarms += 1;
        }
    }
    println!("fired on {alarms} of {} other changes", others.len());
    if noticed.iter().all(|count| count * 10 >= ports.len() * 9) && alarms <= 1 {
        Ok(())
    } else {
        Err("the aim is 90% noticed, and at most one false alarm".into())
    }
}
