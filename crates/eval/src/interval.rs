//! Figures with their 95% intervals.

use serde::Serialize;

pub(crate) const DRAWS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// Wilson's interval, which stays honest at 0 and at 100%. `None` for a share of nothing.
pub(crate) fn share(hits: usize, all: usize) -> Option<Estimate> {
    const Z: f64 = 1.96;
    let (value, n) = (hits as f64 / all as f64, all as f64);
    let centre = value + Z * Z / (2.0 * n);
    let reach = Z * (value * (1.0 - value) / n + Z * Z / (4.0 * n * n)).sqrt();
    let bound = |unscaled: f64| (unscaled / (1.0 + Z * Z / n)).clamp(0.0, 1.0);
    (all > 0).then(|| Estimate {
        value,
        low: bound(centre - reach),
        high: bound(centre + reach),
    })
}

/// Draws the cases again and again, with a fixed seed, so that a result can be repeated.
pub(crate) fn bootstrap<T>(cases: &[T], figure: impl Fn(&[&T]) -> Option<f64>) -> Option<Estimate> {
    let value = figure(&cases.iter().collect::<Vec<_>>()).filter(|_| !cases.is_empty())?;
    let mut random = fastrand::Rng::with_seed(1);
    around(
        value,
        (0..DRAWS)
            .filter_map(|_| {
                figure(
                    &cases
                        .iter()
                        .map(|_| &cases[random.usize(..cases.len())])
                        .collect::<Vec<_>>(),
                )
            })
            .collect(),
    )
}

/// The middle 95% of what a figure was in the draws.
pub(crate) fn around(value: f64, mut drawn: Vec<f64>) -> Option<Estimate> {
    drawn.sort_by(f64::total_cmp);
    Some(Estimate {
        value,
        low: *drawn.get(drawn.len() / 40)?,
        high: drawn[drawn.len() - 1 - drawn.len() / 40],
    })
}

pub(crate) fn mean(values: &[f64]) -> Option<Estimate> {
    bootstrap(values, |drawn| {
        Some(drawn.iter().copied().sum::<f64>() / drawn.len() as f64)
    })
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    let [low, high] =
        [last / 2, last.div_ceil(2)].map(|at| *values.select_nth_unstable_by(at, f64::total_cmp).1);
    Some((low + high) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_known_values() {
        let rounded = |estimate: Estimate| {
            [estimate.low, estimate.high].map(|bound| (bound * 1000.0).round())
        };
        assert_eq!(rounded(share(8, 10).unwrap()), [490.0, 943.0]);
        assert_eq!(rounded(share(5, 5).unwrap()), [566.0, 1000.0]);
        assert_eq!(share(0, 0), None);
        // The standard error of this mean is 2.9.
        let spread = mean(&(0..100).map(f64::from).collect::<Vec<_>>()).unwrap();
        assert!(
            (10.0..13.0).contains(&(spread.high - spread.low)),
            "{spread:?}"
        );
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), Some(3.0));
    }
}
