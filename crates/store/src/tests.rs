use deputy_core::ledger::Entry;
use deputy_core::report::{Report, Usage};
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// An empty database. Without a URL, it is a file in the folder.
struct Place(tempfile::TempDir, Option<String>);

impl Place {
    fn sqlite() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("odd ?#%é")
                .tempdir()
                .unwrap(),
            None,
        )
    }

    #[cfg(feature = "real-services")]
    async fn postgres() -> Self {
        let (server, name) = (
            std::env::var("POSTGRES_URL").expect("run tests/real-services.sh"),
            format!("test_{}", new_id().replace('-', "")),
        );
        let pool = sqlx::PgPool::connect(&format!("{server}/postgres"))
            .await
            .unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&pool)
            .await
            .unwrap();
        Self(
            tempfile::tempdir().unwrap(),
            Some(format!("{server}/{name}")),
        )
    }

    async fn open(&self) -> Store {
        match &self.1 {
            Some(url) => Store::open_postgres(url).await.unwrap(),
            None => Store::open_sqlite(&self.0.path().join("db")).await.unwrap(),
        }
    }
}

macro_rules! on_each_database {
    ($($test:ident),+) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() { super::$test(super::Place::sqlite()).await })+
        }
        #[cfg(feature = "real-services")]
        mod postgres {
            $(#[tokio::test] async fn $test() { super::$test(super::Place::postgres().await).await })+
        }
    };
}

on_each_database!(
    a_repeated_delivery_runs_again_only_after_a_failure,
    a_worker_that_lost_its_lease_can_change_nothing,
    the_sweep_queues_only_deliveries_that_nobody_will_reach,
    only_what_is_older_than_its_period_is_purged,
    processes_that_start_together_share_one_schema_one_lease_and_one_revision,
    a_busy_repository_holds_up_neither_another_nor_chat,
    every_record_can_be_read_back_after_a_backup_and_a_restore
);

fn new(kind: DeliveryKind, repository: &str, id: &str) -> NewDelivery {
    let pull = PullKey {
        forge: "f".into(),
        repository: repository.into(),
        number: 1,
    };
    NewDelivery {
        kind,
        pull,
        forge_delivery_id: id.into(),
        head: "h".into(),
        event: "{}".into(),
        delay: Duration::ZERO,
    }
}

async fn receive(store: &Store, id: &str) -> Option<Delivery> {
    store
        .due_delivery(
            &store
                .receive(&new(DeliveryKind::Review, "a/b", id))
                .await
                .unwrap()?,
        )
        .await
        .unwrap()
}

async fn a_repeated_delivery_runs_again_only_after_a_failure(place: Place) {
    let store = place.open().await;
    for (id, state, runs_again) in [
        ("1", DeliveryState::Reviewed, false),
        ("2", DeliveryState::Failed, true),
    ] {
        let delivery = receive(&store, id).await.unwrap();
        assert!(receive(&store, id).await.is_none());
        let lease = store.take_lease(&delivery, MINUTE).await.unwrap().unwrap();
        store.finish(lease, state, "").await.unwrap();
        assert_eq!(receive(&store, id).await.is_some(), runs_again);
    }
}

async fn a_worker_that_lost_its_lease_can_change_nothing(place: Place) {
    let store = place.open().await;
    let delivery = receive(&store, "1").await.unwrap();
    let expired = store
        .take_lease(&delivery, Duration::ZERO)
        .await
        .unwrap()
        .unwrap();
    let live = store.take_lease(&delivery, MINUTE).await.unwrap().unwrap();

    assert!(store.take_lease(&delivery, MINUTE).await.unwrap().is_none());
    assert!(
        store
            .take_lease(&receive(&store, "2").await.unwrap(), MINUTE)
            .await
            .unwrap()
            .is_none()
    );
    assert!(!store.renew(&expired).await.unwrap());
    store
        .finish(expired, DeliveryState::Failed, "")
        .await
        .unwrap();
    assert!(store.due_delivery(&delivery.id).await.unwrap().is_some());
    assert!(store.renew(&live).await.unwrap());
}

async fn the_sweep_queues_only_deliveries_that_nobody_will_reach(place: Place) {
    let store = place.open().await;
    let delivery = receive(&store, "1").await.unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);

    sqlx::query(store.by_dialect("DELETE FROM Jobs", "DELETE FROM apalis.jobs"))
        .execute(&store.pool)
        .await
        .unwrap();
    let lease = store.take_lease(&delivery, MINUTE).await.unwrap().unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);

    store.release(lease).await.unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 1);
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);
}

async fn only_what_is_older_than_its_period_is_purged(place: Place) {
    let store = place.open().await;
    for (id, age) in [("old", 91), ("recent", 89)] {
        let delivery = receive(&store, id).await.unwrap();
        store.note_moment(&delivery.id, "Started").await;
        sqlx::query("UPDATE deliveries SET finished_at = $2 WHERE id = $1")
            .bind(&delivery.id)
            .bind(now() - age * DAY)
            .execute(&store.pool)
            .await
            .unwrap();
    }
    receive(&store, "unfinished").await;
    store.purge(&Default::default()).await.unwrap();
    let left: (i64, i64) =
        sqlx::query_as("SELECT (SELECT count(*) FROM deliveries), (SELECT count(*) FROM timeline)")
            .fetch_one(&store.pool)
            .await
            .unwrap();
    assert_eq!(left, (2, 1));
}

async fn processes_that_start_together_share_one_schema_one_lease_and_one_revision(place: Place) {
    let stores = join_all((0..5).map(|_| place.open())).await;
    let received = join_all(stores.iter().map(|store| receive(store, "1"))).await;
    let [delivery] = &received.into_iter().flatten().collect::<Vec<_>>()[..] else {
        panic!("not stored once")
    };
    let leases = join_all(
        stores
            .iter()
            .map(|store| store.take_lease(delivery, MINUTE)),
    )
    .await;
    assert_eq!(leases.into_iter().flat_map(Result::unwrap).count(), 1);
    let saved = join_all(stores.iter().map(async |store| {
        store
            .save_settings(
                &Sealed {
                    scope: new_id(),
                    sealed: String::new(),
                    revision: 1,
                },
                "",
                &[],
            )
            .await
            .unwrap()
    }))
    .await;
    assert_eq!(saved.into_iter().filter(|is_saved| *is_saved).count(), 1);
}

async fn a_busy_repository_holds_up_neither_another_nor_chat(place: Place) {
    let store = place.open().await;
    let mut ids = Vec::new();
    for (at, repository) in ["a/busy"; 12].into_iter().chain(["a/quiet"]).enumerate() {
        ids.push(
            store
                .receive(&new(DeliveryKind::Review, repository, &at.to_string()))
                .await
                .unwrap()
                .unwrap(),
        );
    }
    let chat = store
        .receive(&new(DeliveryKind::Chat, "a/busy", "chat"))
        .await
        .unwrap()
        .unwrap();
    // No review ends before the chat has begun.
    let (stop, answered, (started, mut order)) = (
        CancellationToken::new(),
        CancellationToken::new(),
        tokio::sync::mpsc::unbounded_channel(),
    );
    let handle = move |id: String| {
        let (answered, started, is_chat) = (answered.clone(), started.clone(), id == chat);
        async move {
            if is_chat {
                answered.cancel()
            } else {
                started.send(id).unwrap()
            }
            answered.cancelled().await;
        }
    };
    let watch = async {
        let mut taken = Vec::new();
        while taken.len() < ids.len() {
            taken.push(order.recv().await.unwrap());
        }
        stop.cancel();
        taken
    };
    let ((), taken) = tokio::time::timeout(
        MINUTE,
        futures::future::join(store.work(1, stop.clone(), handle), watch),
    )
    .await
    .unwrap();
    assert!(taken[..2].contains(&ids[12]), "{taken:?}");
}

async fn fill(store: &Store) -> Delivery {
    const ODD: &str = "Émoji 😀, a 'quote' and a \0";
    let (delivery, waiting) = (
        receive(store, "1").await.unwrap(),
        receive(store, "2").await.unwrap(),
    );
    let (id, pull) = (delivery.id.as_str(), &delivery.pull);
    let lease = store.take_lease(&delivery, MINUTE).await.unwrap().unwrap();
    store.begin_attempt(&lease).await.unwrap();
    store.note_status(&delivery).await.unwrap();
    store
        .save_report(NewReport {
            delivery_id: id,
            target_branch: "main",
            title: ODD,
            report: &Report {
                head: "h".into(),
                warnings: vec![ODD.into()],
                ..Report::default()
            },
        })
        .await
        .unwrap();
    store.note_moment(id, ODD).await;
    store
        .keep_prompt(
            id,
            &Prompt {
                step: "s".into(),
                prompt: ODD.into(),
                answer: "7".into(),
            },
        )
        .await
        .unwrap();
    for id in [id, &waiting.id] {
        store
            .keep_model_answers(id, &[("q".into(), "{}".into())])
            .await
            .unwrap();
    }
    store
        .finish(lease, DeliveryState::Reviewed, ODD)
        .await
        .unwrap();
    let entry = Entry {
        fingerprint: "f".into(),
        agents: vec!["error".into()],
        description: ODD.into(),
        confidence: 0.9,
        ..Entry::default()
    };
    for thumbs in [Some((0, 2)), None] {
        store
            .record_findings(
                pull,
                &[(
                    &entry,
                    Feedback {
                        thumbs,
                        ..Feedback::default()
                    },
                )],
            )
            .await
            .unwrap();
    }
    store
        .note_spending(
            "s",
            pull,
            Usage {
                input_tokens: 5_000_000_000,
                ..Usage::default()
            },
        )
        .await
        .unwrap();
    store
        .note_sarif_posted(&store.save_sarif(pull, "h", &[]).await.unwrap())
        .await
        .unwrap();
    store.add_note(pull, ODD, "a").await.unwrap();
    store.set_paused(pull, true).await.unwrap();
    assert_eq!(store.count_call("c", "f", "a").await.unwrap(), 1);
    store
        .save_settings(
            &Sealed {
                scope: String::new(),
                sealed: "x".into(),
                revision: 1,
            },
            "a",
            &[Change::default()],
        )
        .await
        .unwrap();
    store
        .start_session("s", "a", "p", now() + DAY)
        .await
        .unwrap();
    store.note_repository("f/a/b", "{}").await.unwrap();
    store.keep_first("key", "value").await.unwrap();
    store.watch(pull, true).await.unwrap();
    store.enrol(pull, 0).await.unwrap();
    assert_eq!(store.measure(pull, ODD, 3).await.unwrap(), Some(0));
    store.set_closed(pull, true).await.unwrap();
    delivery
}

async fn everything(store: &Store, Delivery { id, pull, .. }: &Delivery) -> Vec<String> {
    macro_rules! shown {
        ($($read:expr),+) => { vec![$(format!("{:?}", $read.await.unwrap())),+] };
    }
    let search = ReviewFilter {
        q: "quote b".into(),
        state: "reviewed".into(),
        ..ReviewFilter::default()
    };
    shown![
        store.reviews(&ReviewFilter::default(), 9),
        store.reviews(&search, 9),
        store.review(id),
        store.latest_report(pull),
        store.latest_event(pull),
        store.timeline(id),
        store.prompts(id),
        store.findings(9, 0),
        store.answered_findings(pull),
        store.examples("f/a/b", "error", "open", 0..100),
        store.examples("", "error", "open", 0..100),
        store.confidences("", "error"),
        store.tallies("reviews", 0),
        store.spent(pull, 0),
        store.sarif(pull, "h"),
        store.notes(Some(pull)),
        store.is_paused(pull),
        store.sealed_settings(),
        store.audit_log(None, 9),
        store.session("s"),
        store.repositories(),
        store.keep_first("key", "other"),
        store.participants(),
        store.last_closing(),
        store.backlog(),
        store.has_heard_of(pull, "h"),
        store.claim_unchecked(Duration::ZERO)
    ]
}

/// From SQLite to this kind of database, and back.
async fn every_record_can_be_read_back_after_a_backup_and_a_restore(place: Place) {
    let (first, last) = (Place::sqlite(), Place::sqlite());
    let (original, store, file) = (
        first.open().await,
        place.open().await,
        first.0.path().join("backup"),
    );
    let delivery = fill(&original).await;
    let expected = everything(&original, &delivery).await;
    assert!(
        expected
            .iter()
            .all(|shown| !["[]", "None", "false"].contains(&shown.as_str())),
        "{expected:#?}"
    );
    assert!(
        original
            .model_answers(&delivery.id)
            .await
            .unwrap()
            .is_empty()
    );
    let tables: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%migrations' AND name NOT LIKE 'sqlite%' AND name NOT IN ('leases', 'Jobs', 'Workers')").fetch_all(&original.pool).await.unwrap();
    assert!(
        tables
            .iter()
            .all(|table| backup::TABLES.contains(&table.as_str())),
        "{tables:?}"
    );

    let count = store.restore(&first.0.path().join("db")).await.unwrap();
    assert_eq!(everything(&store, &delivery).await, expected);
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 1);
    assert_eq!(store.back_up(&file).await.unwrap(), count);
    assert!(
        matches!(store.back_up(&file).await, Err(StoreError::Refused(_)))
            && matches!(store.restore(&file).await, Err(StoreError::Refused(_)))
    );
    assert_eq!(everything(&store, &delivery).await, expected);

    let restored = last.open().await;
    restored.restore(&file).await.unwrap();
    assert_eq!(everything(&restored, &delivery).await, expected);

    // Every write must work on this kind of database too.
    store
        .purge(&deputy_core::settings::RetentionSettings {
            reviews_days: 0,
            prompts_days: 0,
            history_days: 0,
            notes_days: 0,
        })
        .await
        .unwrap();
    sqlx::raw_sql("DELETE FROM deliveries; DELETE FROM sessions; DELETE FROM chat_calls")
        .execute(&store.pool)
        .await
        .unwrap();
    let again = fill(&store).await;
    assert_eq!(store.findings(9, 0).await.unwrap()[0].thumbs_down, 2);
    assert!(!store.cancel(&again.id, "a").await.unwrap() && !store.retry(&again.id).await.unwrap());
}
