//! Does a review shorten a pull request's life? One group is reviewed and two are not.

use std::collections::HashMap;

use deputy_core::digest;
use deputy_core::report::Size;
use serde::Serialize;

use crate::interval::{self, DRAWS, Estimate};

pub const GROUPS: [&str; 3] = ["Reviewed", "Control 1", "Control 2"];
pub const FEWEST: usize = 10;

/// An index into `GROUPS`. It must never change for a pull request.
pub fn group_of(repository: &str, number: i64) -> usize {
    (u64::from_str_radix(
        &digest(&["experiment", repository, &number.to_string()])[..15],
        16,
    )
    .unwrap_or_default()
        % 3) as usize
}

/// A pull request that has been merged or closed.
#[derive(Debug, Clone)]
pub struct Sample {
    pub repository: String,
    pub group: usize,
    pub lines: u32,
    pub hours: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Analysis {
    pub finished: usize,
    pub left_out_by_size: usize,
    pub left_out_by_balance: usize,
    /// All sizes together, and then each.
    pub classes: Vec<Class>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Class {
    pub name: String,
    pub groups: [Group; 3],
    /// Against each control, for each of a group's figures: -0.2 is a fifth less. `None` if a group is too small.
    pub changes: Option<[[Option<Estimate>; 3]; 2]>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Group {
    pub name: &'static str,
    pub count: usize,
    /// In hours: the mean, the median, and the mean for each line.
    pub figures: Option<[f64; 3]>,
    /// Pearson's, of lines with hours.
    pub correlation: Option<f64>,
}

/// Samples of one size keep their order, which decides who is left out at the edges.
pub fn analyse(mut samples: Vec<Sample>) -> Analysis {
    let finished = samples.len();
    samples.sort_by_key(|sample| sample.lines);
    let middle = &samples[finished / 10..finished - finished / 4];
    let mut counts: HashMap<&str, [usize; 3]> = HashMap::new();
    middle
        .iter()
        .for_each(|sample| counts.entry(&sample.repository).or_default()[sample.group] += 1);
    let is_balanced = |[a, b, c]: [usize; 3]| a.min(b).min(c) >= FEWEST || a == b && b == c;
    let kept: Vec<&Sample> = middle
        .iter()
        .filter(|sample| is_balanced(counts[sample.repository.as_str()]))
        .collect();
    let sizes = kept
        .chunk_by(|a, b| Size::of(a.lines) == Size::of(b.lines))
        .map(|samples| class(Size::of(samples[0].lines).to_string(), samples));
    Analysis {
        finished,
        left_out_by_size: finished - middle.len(),
        left_out_by_balance: middle.len() - kept.len(),
        classes: std::iter::once(class("All".to_owned(), &kept))
            .chain(sizes)
            .collect(),
    }
}

fn class(name: String, samples: &[&Sample]) -> Class {
    let members: [Vec<&Sample>; 3] = std::array::from_fn(|group| {
        samples
            .iter()
            .copied()
            .filter(|sample| sample.group == group)
            .collect()
    });
    let groups: [Group; 3] = std::array::from_fn(|at| Group {
        name: GROUPS[at],
        count: members[at].len(),
        figures: figures(&members[at]),
        correlation: correlation(&members[at]),
    });
    let changes = members.iter().all(|group| group.len() >= FEWEST).then(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let draws = members.each_ref().map(|group| {
            (0..DRAWS)
                .filter_map(|_| {
                    figures(
                        &group
                            .iter()
                            .map(|_| group[random.usize(..group.len())])
                            .collect::<Vec<_>>(),
                    )
                })
                .collect::<Vec<_>>()
        });
        [1, 2].map(|control| {
            std::array::from_fn(|figure| {
                let change = |test: &[f64; 3], control: &[f64; 3]| {
                    Some(test[figure] / control[figure] - 1.0).filter(|change| change.is_finite())
                };
                interval::around(
                    change(&groups[0].figures?, &groups[control].figures?)?,
                    draws[0]
                        .iter()
                        .zip(&draws[control])
                        .filter_map(|(test, control)| change(test, control))
                        .collect(),
                )
            })
        })
    });
    Class {
        name,
        groups,
        changes,
    }
}

fn mean(samples: &[&Sample], of: impl Fn(&Sample) -> f64) -> f64 {
    samples.iter().map(|sample| of(sample)).sum::<f64>() / samples.len() as f64
}

fn figures(samples: &[&Sample]) -> Option<[f64; 3]> {
    let median = interval::median(samples.iter().map(|sample| sample.hours).collect())?;
    Some([
        mean(samples, |sample| sample.hours),
        median,
        mean(samples, |sample| {
            sample.hours / f64::from(sample.lines.max(1))
        }),
    ])
}

fn correlation(samples: &[&Sample]) -> Option<f64> {
    let (lines, hours) = (
        mean(samples, |sample| sample.lines.into()),
        mean(samples, |sample| sample.hours),
    );
    let moment = |a: i32, b: i32| {
        mean(samples, |sample| {
            (f64::from(sample.lines) - lines).powi(a) * (sample.hours - hours).powi(b)
        })
    };
    Some(moment(1, 1) / (moment(2, 0) * moment(0, 2)).sqrt())
        .filter(|correlation| correlation.is_finite() && samples.len() > 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected figures were computed with NumPy from the same formula, the intervals with 20,000 draws.
    #[test]
    fn the_figures_match_an_independent_computation() {
        let sample = |n: u32| {
            let (lines, group) = (n * 7919 % 400 + 1, n as usize % 3);
            let repository = if n.is_multiple_of(50) {
                "small"
            } else {
                "large"
            }
            .to_owned();
            Sample {
                repository,
                group,
                lines,
                hours: (1.0 + f64::from(n * 104_729 % 97) / 4.0 + f64::from(lines) / 20.0)
                    * if group == 0 { 0.75 } else { 1.0 },
            }
        };
        let analysis = analyse((0..900).map(sample).collect());
        let all = &analysis.classes[0];
        assert_eq!(
            (
                analysis.left_out_by_size,
                analysis.left_out_by_balance,
                all.groups.each_ref().map(|group| group.count)
            ),
            (315, 0, [194, 196, 195])
        );
        let close = |found: &[f64], expected: &[f64], within: f64| {
            assert!(
                found
                    .iter()
                    .zip(expected)
                    .all(|(a, b)| (a - b).abs() < within),
                "{found:?} is not {expected:?}"
            )
        };
        close(
            &all.groups[0].figures.unwrap(),
            &[15.931508, 15.9, 0.108855],
            1e-5,
        );
        close(
            &all.groups
                .each_ref()
                .map(|group| group.correlation.unwrap()),
            &[0.492419, 0.457228, 0.454277],
            1e-5,
        );
        let changes = all.changes.unwrap()[1].map(Option::unwrap);
        close(
            &changes.map(|change| change.value),
            &[-0.26556, -0.262181, -0.283375],
            1e-5,
        );
        close(
            &changes.map(|change| change.low),
            &[-0.32, -0.346, -0.362],
            0.015,
        );
        close(
            &changes.map(|change| change.high),
            &[-0.21, -0.181, -0.196],
            0.015,
        );
        close(
            &analysis.classes[2].groups[1].figures.unwrap(),
            &[16.818421, 17.65, 0.228243],
            1e-5,
        );
    }

    #[test]
    fn too_little_data_gives_no_comparison_and_groups_are_even() {
        let few = (0..6).map(|n| Sample {
            repository: "a".into(),
            group: n % 3,
            lines: 9,
            hours: 1.0,
        });
        assert!(
            analyse(few.collect()).classes[0].changes.is_none()
                && analyse(Vec::new()).classes[0].groups[0].figures.is_none()
        );
        let reviewed = (0..3000)
            .filter(|number| group_of("f/a/b", *number) == 0)
            .count();
        assert!((900..1100).contains(&reviewed), "{reviewed}");
    }
}
