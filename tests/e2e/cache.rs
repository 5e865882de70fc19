//! The public functions here also run on a real Redis.

use deputy_testkit::Repo;
use serde_json::Value;

use crate::harness::*;

fn shop() -> Repo {
    Repo::changing(
        &[
            ("tax.py", "def vat(): pass\n"),
            ("till.py", "from cart import total\ntotal()\n"),
            ("cart.py", "def total(): pass\n"),
        ],
        &[("cart.py", "from tax import vat\ndef total(): vat()\n")],
    )
}

fn context(deputy: &Deputy, repo: &Repo) -> Value {
    deputy.on(repo, &["context"]).json()
}

pub fn only_changed_blobs_are_parsed_and_repositories_stay_apart(deputy: &Deputy) {
    let repo = shop();
    let (cold, warm) = (context(deputy, &repo), context(deputy, &repo));
    assert_eq!(
        (&cold["index"]["parsed"], &warm["index"]["parsed"]),
        (&3.into(), &0.into()),
        "{cold:#}"
    );
    assert_eq!(
        (&warm["chunks"], each(&warm["chunks"], "path").len()),
        (&cold["chunks"], 2)
    );

    repo.commit("More", &[("tax.py", "def vat(rate): pass\n")]);
    assert_eq!(context(deputy, &repo)["index"]["parsed"], 1);
    assert_eq!(context(deputy, &shop())["index"]["parsed"], 3);
}

pub fn damage_costs_time_and_then_heals(deputy: &Deputy, damage: impl Fn()) {
    let repo = shop();
    let healthy = context(deputy, &repo);
    damage();
    let damaged = context(deputy, &repo);
    assert_eq!(damaged["chunks"], healthy["chunks"]);
    assert_ne!(damaged["index"]["parsed"], 0);
    context(deputy, &repo);
    assert_eq!(context(deputy, &repo)["index"]["parsed"], 0);
}

/// For a cache with `max_megabytes = 1`.
pub fn the_size_bound_holds(deputy: &Deputy) {
    let repo = shop();
    for file in 0..30 {
        repo.write(
            &format!("words_{file}.sql"),
            (0..4000)
                .map(|word| format!("word{file}x{word}\n"))
                .collect::<String>(),
        );
    }
    context(deputy, &repo);
    let parsed_again = context(deputy, &repo)["index"]["parsed"].as_u64().unwrap();
    assert!((5..30).contains(&parsed_again), "{parsed_again}");
}

#[test]
fn the_embedded_cache_spares_work() {
    only_changed_blobs_are_parsed_and_repositories_stay_apart(&Deputy::new(""));
}

#[test]
fn the_embedded_cache_is_bounded() {
    the_size_bound_holds(&Deputy::new("[cache]\nmax_megabytes = 1"));
}

#[test]
fn the_embedded_cache_may_be_damaged() {
    let damages: [fn(Vec<u8>) -> Vec<u8>; 3] = [
        |bytes| vec![b'x'; bytes.len()],
        |bytes| bytes[..5000].to_vec(),
        |bytes| {
            bytes
                .iter()
                .enumerate()
                .map(|(at, byte)| {
                    if bytes[at..].starts_with(b"total") {
                        b'T'
                    } else {
                        *byte
                    }
                })
                .collect()
        },
    ];
    for damage in damages {
        let deputy = Deputy::new("[cache]\ndir = 'cache'");
        let file = deputy.path("cache/code.sqlite");
        damage_costs_time_and_then_heals(&deputy, || {
            std::fs::write(&file, damage(std::fs::read(&file).unwrap())).unwrap()
        });
    }
}

#[test]
fn a_cache_that_is_not_there_costs_only_a_warning() {
    for (settings, advice) in [
        ("dir = 'settings.toml/cache'", "cache.dir"),
        (
            "redis_url = 'redis://:hunter2@127.0.0.1:1'",
            "cache.redis_url",
        ),
    ] {
        let context = context(&Deputy::new(&format!("[cache]\n{settings}")), &shop());
        assert_eq!(each(&context["chunks"], "path").len(), 2);
        assert_has(&context["warnings"][0], advice);
        assert_lacks(&context["warnings"][0], "hunter2");
    }
}
