use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::lookups::Lookup;
use deputy_testkit::model::{Reply, ScriptedModel};
use serde_json::Value;

use crate::harness::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// With no model. An empty file in `after` is deleted.
fn findings(before: Files<'_>, after: Files<'_>) -> Value {
    let repo = Repo::changing(before, after);
    after
        .iter()
        .filter(|(_, text)| text.is_empty())
        .for_each(|(path, _)| std::fs::remove_file(repo.path().join(path)).unwrap());
    Deputy::new("").review(&repo).json()["findings"].clone()
}

const PYTHON: Files<'static> = &[
    ("shop/__init__.py", "from .tax import vat\n"),
    (
        "shop/tax.py",
        "def vat(amount):\n    return amount\n\nclass Cart:\n    def add(self, item):\n        pass\n",
    ),
    (
        "till.py",
        "from shop import vat as levy\nfrom shop.tax import Cart\n\nlevy(1)\ncart = Cart()\ncart.add(item=2)\n",
    ),
    (
        "other.py",
        "def vat():\n    pass\n\nvat()\n\ndef guess(thing):\n    thing.add(1)\n",
    ),
];
const TYPESCRIPT: Files<'static> = &[
    (
        "src/tax.ts",
        "export function vat(amount: number) {\n  return amount;\n}\nexport const rate = 1;\n",
    ),
    (
        "src/till.ts",
        "import { vat, rate } from './tax';\n\nvat(rate);\n",
    ),
];

#[test]
fn broken_callers_are_found_without_a_model() {
    for (before, from, to, expected) in [
        (
            PYTHON,
            "vat(amount)",
            "vat(amount, rate)",
            "`till.py:4` does not pass `rate`",
        ),
        (
            PYTHON,
            "self, item",
            "self, article",
            "`till.py:6` passes `item`, which it does not take",
        ),
        (
            PYTHON,
            "def vat",
            "def duty",
            "`shop/__init__.py:1` still uses it",
        ),
        (PYTHON, "def add", "def put", "`till.py:6` still uses it"),
        (
            TYPESCRIPT,
            "number)",
            "number, rate: number)",
            "`src/till.ts:3` does not pass `rate`",
        ),
        (
            TYPESCRIPT,
            "const rate",
            "const share",
            "`src/till.ts:1` still uses it",
        ),
    ] {
        let (path, text) = before
            .iter()
            .find(|(path, _)| path.contains("tax"))
            .unwrap();
        let found = findings(before, &[(path, &text.replace(from, to))]);
        assert_eq!(
            [each(&found, "path"), each(&found, "placement")],
            [[*path], ["inline"]],
            "{to}"
        );
        assert_has(&found[0]["description"], expected);
        assert_lacks(&found[0]["description"], "other.py");
    }
    assert_has(findings(TYPESCRIPT, &[("src/tax.ts", "")]), "src/till.ts:1");
    assert_has(findings(PYTHON, &[("shop/tax.py", "")]), "till.py:2");
}

#[test]
fn changes_that_break_nobody_raise_no_alarm() {
    let tax = PYTHON[1].1;
    for (before, after) in [
        (
            PYTHON,
            vec![("shop/tax.py", tax.replace("amount)", "amount, rate=1)"))],
        ),
        (
            PYTHON,
            vec![(
                "shop/tax.py",
                tax.replace("def vat(amount)", "@inject\ndef vat(amount, rate)"),
            )],
        ),
        (
            PYTHON,
            vec![
                ("shop/tax.py", tax.replace("amount)", "amount, rate)")),
                ("till.py", PYTHON[2].1.replace("(1)", "(1, 2)")),
            ],
        ),
        (
            PYTHON,
            vec![
                (
                    "shop/tax.py",
                    tax.replace(
                        "def vat(amount):\n    return amount",
                        "from .moved import vat",
                    ),
                ),
                ("shop/moved.py", "def vat(amount):\n    pass\n".to_owned()),
            ],
        ),
        (
            TYPESCRIPT,
            vec![(
                "src/tax.ts",
                TYPESCRIPT[0].1.replace("number)", "number, rate?: number)"),
            )],
        ),
        (
            TYPESCRIPT,
            vec![("src/tax.ts", "export * from 'taxes';\n".to_owned())],
        ),
    ] {
        let after: Vec<(&str, &str)> = after
            .iter()
            .map(|(path, text)| (*path, text.as_str()))
            .collect();
        assert_eq!(findings(before, &after), serde_json::json!([]), "{after:?}");
    }
}

#[test]
fn only_new_syntax_errors_are_reported() {
    let found = findings(
        &[
            ("a.py", "a = 1\nb = 2\n"),
            ("was.py", "def (:\n"),
            ("package.json", "{\n\"a\": 1\n}\n"),
        ],
        &[
            ("a.py", "a = 1\nb = (2\n"),
            ("was.py", "def (:\nx = 1\n"),
            ("package.json", "{\n\"a\": 1,\n}\n"),
            ("new.ts", "let a = 1;\nlet = = 2;\n"),
            ("typed.js", "// @flow\nlet a: ?number = 1;\n"),
            (
                "mock.ts",
                "const fs = await load<typeof import('fs')>();\nexport type * from 'a';\n",
            ),
            ("tests/fixtures/bad.py", "def (:\n"),
        ],
    );
    assert_eq!(each(&found, "path"), ["a.py", "new.ts", "package.json"]);
    assert_eq!(each(&found, "line"), [2, 2, 2]);
}

#[test]
fn rules_apply_to_added_lines_and_come_from_the_default_branch() {
    let rule = "id: no-print\nlanguage: Python\nseverity: warning\nmessage: Log $A instead.\nignores: ['tools/**']\nrule:\n  pattern: print($A)\n";
    let before = [
        ("a.py", "print(0)\n"),
        ("sgconfig.yml", "ruleDirs:\n  - lint\n"),
        ("lint/print.yml", rule),
        (".deputy/rules/bad.yml", "id: x\nrule: 3\n"),
        (
            ".deputy.toml",
            "[review]\ndisabled_checks = ['identity-with-literal']",
        ),
    ];
    let after = [
        (
            "a.py",
            "print(0)\nprint(total)\nassert (a, 'b')\nprint(2)  # ast-grep-ignore: no-print\n\nb = a is 1\n",
        ),
        ("tools/b.py", "print(1)\n"),
        ("lint/print.yml", ""),
    ];
    let report = Deputy::new("")
        .review(&Repo::changing(&before, &after))
        .json();
    assert_eq!(
        each(&report["findings"], "bucket"),
        ["assert-on-tuple", "no-print"]
    );
    assert_eq!(report["findings"][1]["description"], "Log total instead.");
    assert_has(
        &report["warnings"],
        "The rules in `.deputy/rules/bad.yml` were not applied",
    );
    assert_has(&report["warnings"], "This change edits `lint/print.yml`");
}

#[test]
fn a_static_finding_is_posted_whatever_the_verifier_thinks() {
    let repo = Repo::changing(
        TYPESCRIPT,
        &[("src/tax.ts", &TYPESCRIPT[0].1.replace("amount: number", ""))],
    );
    let scene = Scene::with(
        Kind::GitHubApp,
        repo,
        ScriptedModel::new(|call| (call.step == "verify").then(|| Reply::findings(&[]))),
        "",
    );
    scene.happen("opened");
    assert_eq!(scene.anchors(), ["src/tax.ts:1"]);
    assert_has(&scene.forge.inline()[0].body, "src/till.ts#L3");
    assert_has(
        &scene.model.calls()[0].prompt,
        "> src/tax.ts:1: The new signature of `vat`",
    );
}

#[test]
fn osv_is_asked_about_new_versions_only_and_only_when_switched_on() {
    let lock = |left: &str| {
        format!(
            "{{\"packages\": {{\n\"node_modules/left\": {{\n\"version\": \"{left}\"\n}},\n\"node_modules/right\": {{\n\"version\": \"2.0.0\"\n}}}}}}\n"
        )
    };
    let (osv, repo) = (
        Lookup::osv(),
        Repo::changing(
            &[("package-lock.json", &lock("0.9.0"))],
            &[("package-lock.json", &lock("1.0.0"))],
        ),
    );
    Deputy::new(&format!("[osv]\nurl = '{}'", osv.url)).review(&repo);
    assert!(osv.asked().is_empty());

    let scene = Scene::with(
        Kind::GitHubApp,
        repo,
        ScriptedModel::new(|_| None),
        &format!("[osv]\nenabled = true\nurl = '{}'", osv.url),
    );
    scene.happen("opened");
    assert_eq!(
        (osv.asked(), scene.anchors()),
        (
            vec!["npm left 1.0.0".to_owned()],
            vec!["package-lock.json:3".to_owned()]
        )
    );
    assert_has(&scene.forge.inline()[0].body, "**Critical**");
    assert_has(
        &scene.forge.inline()[0].body,
        "GHSA-test-0001: Prototype pollution (fixed in 1.0.1)",
    );

    let run = Deputy::new(&format!("[osv]\nenabled = true\nurl = '{}/wrong'", osv.url))
        .review(&scene.repo);
    assert_eq!(run.code, 3);
    assert_has(
        &run.json()["warnings"],
        "vulnerable dependencies (OSV) failed",
    );
}
