use deputy_testkit::Repo;
use serde_json::Value;

use crate::harness::*;

/// The chunk that shows a line.
#[track_caller]
fn showing<'a>(context: &'a Value, path: &str, line: u64) -> &'a Value {
    let holds = |chunk: &&Value| {
        chunk["path"] == path
            && (chunk["start_line"].as_u64()..=chunk["end_line"].as_u64()).contains(&Some(line))
    };
    context["chunks"]
        .as_array()
        .unwrap()
        .iter()
        .find(holds)
        .unwrap_or_else(|| panic!("{path}:{line} is not in {context:#}"))
}

#[test]
fn callers_callees_and_lookalikes_reach_the_reviewers() {
    let repo = Repo::changing(
        &[
            (
                "shop/cart.py",
                "from .tax import vat\n\ndef total(items):\n    return sum(items)\n",
            ),
            ("shop/tax.py", "def vat(amount):\n    return amount / 5\n"),
            (
                "shop/till.py",
                "from shop.cart import total as add_up\n\ndef ring(basket):\n    return add_up(basket)\n",
            ),
            (
                "shop/old.py",
                "def legacy(loyalty_discount):\n    return loyalty_discount\n",
            ),
        ],
        &[(
            "shop/cart.py",
            "from .tax import vat\n\ndef total(items, loyalty_discount):\n    return vat(sum(items)) - loyalty_discount\n",
        )],
    );
    let context = Deputy::new("").on(&repo, &["context"]).json();
    assert_has(
        &showing(&context, "shop/tax.py", 1)["reason"],
        "`vat` is called by the change",
    );
    assert_has(
        &showing(&context, "shop/till.py", 4)["reason"],
        "`ring` calls the changed `total`",
    );
    assert_eq!(
        showing(&context, "shop/old.py", 1)["sources"],
        serde_json::json!(["lexical"])
    );
}
