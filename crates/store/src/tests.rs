use super::*;

const MINUTE: Duration = Duration::from_secs(60);

async fn store() -> (Store, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (
        Store::open(&folder.path().join("db")).await.unwrap(),
        folder,
    )
}

async fn receive(store: &Store, forge_delivery_id: &str) -> Option<Delivery> {
    let pull = PullKey {
        forge: "f".into(),
        repository: "a/b".into(),
        number: 1,
    };
    let new = NewDelivery {
        kind: DeliveryKind::Review,
        pull,
        forge_delivery_id: forge_delivery_id.into(),
        head: "h".into(),
        event: "{}".into(),
        delay: Duration::ZERO,
    };
    store
        .due_delivery(&store.receive(&new).await.unwrap()?)
        .await
        .unwrap()
}

#[tokio::test]
async fn a_repeated_delivery_runs_again_only_after_a_failure() {
    let (store, _folder) = store().await;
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

#[tokio::test]
async fn a_worker_that_lost_its_lease_can_change_nothing() {
    let (store, _folder) = store().await;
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

#[tokio::test]
async fn the_sweep_queues_only_deliveries_that_nobody_will_reach() {
    let (store, _folder) = store().await;
    let delivery = receive(&store, "1").await.unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);

    sqlx::query("DELETE FROM Jobs")
        .execute(&store.pool)
        .await
        .unwrap();
    let lease = store.take_lease(&delivery, MINUTE).await.unwrap().unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);

    store.release(lease).await.unwrap();
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 1);
    assert_eq!(store.sweep(MINUTE).await.unwrap(), 0);
}

#[tokio::test]
async fn only_what_is_older_than_its_period_is_purged() {
    let (store, _folder) = store().await;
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
