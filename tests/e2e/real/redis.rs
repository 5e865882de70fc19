use super::service;
use crate::cache;
use crate::harness::*;

/// Each test has a database of its own.
fn on_database(number: u32, settings: &str) -> (Deputy, redis::Connection) {
    let url = format!("{}/{number}", service("REDIS_URL"));
    (
        Deputy::new(&format!("[cache]\nredis_url = '{url}'\n{settings}")),
        redis::Client::open(url).unwrap().get_connection().unwrap(),
    )
}

fn keys(redis: &mut redis::Connection) -> Vec<String> {
    redis::cmd("KEYS").arg("*").query(redis).unwrap()
}

#[test]
fn redis_spares_work_and_every_key_expires() {
    let (deputy, mut redis) = on_database(1, "ttl_days = 2");
    cache::only_changed_blobs_are_parsed_and_repositories_stay_apart(&deputy);
    assert!(!deputy.path(".cache").exists() && keys(&mut redis).len() > 7);
    for key in keys(&mut redis) {
        assert!(
            (86_400..=2 * 86_400).contains(
                &redis::cmd("TTL")
                    .arg(&key)
                    .query::<i64>(&mut redis)
                    .unwrap()
            ),
            "{key}"
        );
    }
}

#[test]
fn redis_is_bounded() {
    cache::the_size_bound_holds(&on_database(2, "max_megabytes = 1").0);
}

#[test]
fn redis_may_be_damaged() {
    let (deputy, _) = on_database(3, "");
    cache::damage_costs_time_and_then_heals(&deputy, || {
        let (_, mut redis) = on_database(3, "");
        for key in keys(&mut redis) {
            redis::cmd("SET")
                .arg(key)
                .arg("junk")
                .exec(&mut redis)
                .unwrap();
        }
    });
}
