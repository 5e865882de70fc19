//! When to try again.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What a failure says about another try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Again {
    Never,
    Soon,
    /// The server named a time.
    After(Duration),
}

/// Counts the retries of one request, and waits between them.
#[derive(Debug, Clone)]
pub struct Backoff {
    retries_left: u32,
    patience: Duration,
    pause: Duration,
}

impl Backoff {
    /// A server that asks for more than `patience` is not waited for, and not asked early either.
    pub fn new(max_retries: u32, patience: Duration) -> Self {
        Self {
            retries_left: max_retries,
            patience,
            pause: FIRST_PAUSE,
        }
    }

    /// Waits for the next try. Returns false if there should be none.
    pub async fn wait(&mut self, again: Again) -> bool {
        let Some(pause) = self.next_pause(again) else {
            return false;
        };
        tokio::time::sleep(pause).await;
        true
    }

    fn next_pause(&mut self, again: Again) -> Option<Duration> {
        self.retries_left = self.retries_left.checked_sub(1)?;
        // Jitter keeps agents that failed together from returning together.
        let own_pause = self.pause.mul_f64(0.75 + fastrand::f64() / 2.0);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        match again {
            Again::Never => None,
            Again::Soon => Some(own_pause),
            Again::After(told) => {
                (told <= self.patience).then(|| told + FIRST_PAUSE.mul_f64(fastrand::f64() / 4.0))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn pauses_grow_until_the_retries_are_used() {
        let mut backoff = Backoff::new(3, MINUTE);
        let pauses: Vec<_> = std::iter::from_fn(|| backoff.next_pause(Again::Soon)).collect();
        assert_eq!(pauses.len(), 3);
        assert!(pauses.is_sorted());
    }

    #[test]
    fn a_named_wait_is_never_cut_short() {
        assert!(
            Backoff::new(1, MINUTE)
                .next_pause(Again::After(MINUTE))
                .unwrap()
                >= MINUTE
        );
        assert_eq!(
            Backoff::new(1, MINUTE).next_pause(Again::After(MINUTE * 2)),
            None
        );
        assert_eq!(Backoff::new(1, MINUTE).next_pause(Again::Never), None);
    }
}
