//! Jobs take turns at what needs cores and memory. All at once, none would end sooner, and each would hold its memory.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::Semaphore;

/// After this, work goes on beside the others, so that a large repository or a slow network holds up nobody.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub struct Turns(LazyLock<Semaphore>);

impl Turns {
    pub const fn for_each_core() -> Self {
        Self(LazyLock::new(|| {
            Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from))
        }))
    }

    pub async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let turn = self.0.acquire().await;
        if let Ok(result) = tokio::time::timeout(LONGEST_TURN, &mut work).await {
            return result;
        }
        drop(turn);
        work.await
    }
}
