use deputy_core::finding::Finding;

use super::*;

fn remark(line: u32, verdict: Verdict, faults: &[usize]) -> Remark {
    let finding = Finding {
        path: "a.py".into(),
        line,
        end_line: line,
        agents: vec!["error".into()],
        confidence: 0.8,
        ..Finding::default()
    };
    Remark {
        candidate: Candidate {
            finding,
            fate: Fate::Posted,
            reason: String::new(),
        },
        ruling: Ruling {
            verdict,
            faults: faults.to_vec(),
            point: line as usize,
            why: String::new(),
        },
    }
}

fn case(bugs: usize, comments: Vec<Remark>) -> Judged {
    Judged {
        expected: vec![Fault::default(); bugs],
        comments,
        thresholds: [("error".into(), 0.7)].into(),
        max_comments: 10,
        ..Judged::default()
    }
}

/// Recall, true share, strict precision and F1, in percent.
fn figures(score: &Score) -> [Option<u32>; 4] {
    [
        score.recall,
        score.true_share,
        score.strict_precision,
        score.f1,
    ]
    .map(|figure| figure.map(|figure| (figure.value * 100.0).round() as u32))
}

fn overall(cases: &[Judged]) -> [Option<u32>; 4] {
    figures(&Scores::of(cases).overall)
}

#[test]
fn a_right_reviewer_scores_full_marks() {
    let cases = [
        case(2, vec![remark(1, Verdict::Known, &[0, 1])]),
        case(0, vec![]),
    ];
    assert_eq!(overall(&cases), [Some(100); 4]);
    assert_eq!(Scores::of(&cases).overall.counts.clean_cases_silent, 1);
}

#[test]
fn a_wrong_reviewer_scores_nothing() {
    let cases = [
        case(1, vec![remark(1, Verdict::False, &[])]),
        case(0, vec![remark(1, Verdict::Trivial, &[])]),
    ];
    assert_eq!(overall(&cases), [Some(0); 4]);
    assert_eq!(Scores::of(&cases).overall.counts.clean_cases_silent, 0);
}

#[test]
fn a_silent_reviewer_is_not_called_precise() {
    assert_eq!(overall(&[case(1, vec![])]), [Some(0), None, None, Some(0)]);
}

#[test]
fn a_reviewer_who_says_everything_pays_for_it() {
    let mut comments: Vec<_> = (1..10)
        .map(|line| remark(line, Verdict::False, &[]))
        .collect();
    comments.push(remark(10, Verdict::Known, &[0]));
    assert_eq!(overall(&[case(1, comments)]), [100, 10, 10, 18].map(Some));
}

#[test]
fn saying_one_true_thing_four_times_earns_once() {
    let comments = (1..=4)
        .map(|line| remark(line, Verdict::Known, &[0]))
        .collect();
    assert_eq!(overall(&[case(2, comments)]), [50, 25, 25, 33].map(Some));
}

#[test]
fn an_unlisted_true_comment_counts_against_strict_precision_only() {
    let comments = vec![
        remark(1, Verdict::Known, &[0]),
        remark(2, Verdict::Useful, &[]),
    ];
    assert_eq!(overall(&[case(1, comments)]), [100, 100, 50, 67].map(Some));
}

#[test]
fn style_is_no_bug() {
    let mut case = case(2, vec![remark(1, Verdict::Known, &[0])]);
    case.expected[0].category = Some("style".into());
    let score = Scores::of(&[case]).overall;
    assert_eq!(
        (
            score.recall.unwrap().value,
            score.strict_recall.unwrap().value
        ),
        (0.0, 0.5)
    );
}

#[test]
fn thresholds_and_the_verifier_are_scored_again_from_one_run() {
    let mut comments = vec![
        remark(1, Verdict::Known, &[0]),
        remark(2, Verdict::Known, &[1]),
        remark(3, Verdict::False, &[]),
    ];
    (
        comments[1].candidate.fate,
        comments[1].candidate.finding.confidence,
    ) = (Fate::HeldBack, 0.55);
    comments[2].candidate.fate = Fate::Refuted;
    let scores = Scores::of(&[case(2, comments)]);
    assert_eq!(figures(&scores.overall)[..2], [Some(50), Some(100)]);
    assert_eq!(
        figures(&scores.by_threshold["0.50"])[..2],
        [Some(100), Some(100)]
    );
    assert_eq!(figures(&scores.by_threshold["0.90"])[..2], [Some(0), None]);
    assert_eq!(
        figures(&scores.without_verifier.unwrap())[..2],
        [Some(50), Some(50)]
    );
}
