use deputy_core::text::Text;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::decompose::decompose;
use super::*;

const SOURCE: &str = "import math\ndef total(prices):\n    result = 0\n    for price in prices:\n        if price > 0:\n            result += price\n    audit(log)\n    return result\n";
const TARGET: &str = "function total(prices) {\n  let result = 0;\n  for (const price of prices) {\n    if (price > 0) {\n      result += price;\n    }\n  }\n  return result;\n}\n";

fn port(source: &str, target: &str) -> Port {
    let [source, target] = [("a.py", source), ("a.js", target)]
        .map(|(path, text)| Arc::new(Version::new(path, Text::new(text)).unwrap()));
    Port::whole(source, target, Vec::new())
}

fn shown(map: &SourceMap) -> String {
    map.0
        .iter()
        .map(|(line, lines)| format!("{line}{lines:?}"))
        .collect()
}

#[test]
fn structure_stands_in_for_what_the_model_gets_wrong_or_leaves_out() {
    let port = port(SOURCE, TARGET);
    for answer in [
        "",
        "I cannot.",
        "2 -> 1\n3 -> 99\n4 -> 8\n5 -> none\n6 -> 6\n40 -> 2",
    ] {
        assert_eq!(
            shown(&SourceMap::checked(&port, answer)),
            "2{1}3{2}4{3}5{4}6{5}7{}8{8}",
            "{answer}"
        );
    }
    assert_eq!(
        shown(&SourceMap::checked(&port, "- 5-6 → 4-6\n7: 8")),
        "2{1}3{2}4{3}5{4, 5}6{4, 5}7{8}8{8}"
    );
    assert_eq!(
        port.lost_statements(&SourceMap::checked(&port, ""))
            .unwrap(),
        "These lines of `a.py` have no counterpart in `a.js`: 7."
    );
}

#[test]
fn pieces_nest_no_deeper_than_asked() {
    let port = port(SOURCE, TARGET);
    let pieces = |depth| {
        format!(
            "{:?}",
            decompose(&port, &SourceMap::checked(&port, ""), depth)
                .iter()
                .map(|pair| &pair.source)
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(pieces(0), "[[2], [3], [4], [5], [6], [7], [8]]");
    assert_eq!(pieces(1), "[[2], [3], [4], [5, 6], [7], [8]]");
    assert_eq!(pieces(2), "[[2], [3], [4, 5, 6], [7], [8]]");
    assert_eq!(pieces(3), "[[2, 3, 4, 5, 6, 7, 8]]");
}

#[test]
fn a_line_with_only_a_keyword_is_paired_too() {
    let port = port(
        "try:\n    run(job)\nexcept:\n    pass\nfinally:\n    close(job)\n",
        "try {\n  run(job);\n} catch {\n} finally {\n  close(job);\n}\n",
    );
    let map = SourceMap::checked(&port, "");
    assert_eq!(shown(&map), "1{1}2{2}3{3}4{}5{4}6{5}");
    assert_eq!(port.lost_statements(&map), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), cases: 300, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_line_of_code_is_lost_whatever_the_code_the_map_and_the_room(
        source in r"(( {0,2})(if a:|def f\(b\):|a = b % 2|return é|\(|# c|)\n){0,12}", target in r"((if \(a\) \{|\}|a = b % 2;|return c|\[|)\n){0,12}",
        answer in r"([0-9]{1,2}(-[0-9]{1,11})? -> (none|[0-9]{1,2}(, ?[0-9]|-[0-9]{1,2})?)\n){0,8}", depth in 0..3usize, room in 20..400usize,
    ) {
        let whole = port(&source, &target);
        let code = [&whole.source, &whole.target].map(|version| version.all_lines().filter(|line| version.is_code(*line)).collect::<Vec<_>>());
        let pairs: Vec<_> = whole.split(room).iter().flat_map(|port| decompose(port, &SourceMap::checked(port, &answer), depth)).collect();
        let mut sources: Vec<u32> = pairs.iter().flat_map(|pair| pair.source.clone()).collect();
        sources.sort_unstable();
        let targets: std::collections::BTreeSet<u32> = pairs.iter().flat_map(|pair| pair.target.clone()).collect();
        prop_assert_eq!([sources, targets.into_iter().collect()], code);
    }
}
