use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use deputy_testkit::model::ScriptedModel;
use deputy_testkit::{Repo, vectors};
use serde_json::{Value, json};

use crate::harness::*;

/// The chunk that shows a line.
pub fn showing<'a>(context: &'a Value, path: &str, line: u64) -> Option<&'a Value> {
    let holds = |chunk: &&Value| {
        chunk["path"] == path
            && (chunk["start_line"].as_u64()..=chunk["end_line"].as_u64()).contains(&Some(line))
    };
    context["chunks"].as_array().unwrap().iter().find(holds)
}

#[test]
fn short_definitions_come_whole_long_ones_as_their_head_and_calls_with_their_surroundings() {
    let filler = |count: usize| "    pass\n".repeat(count);
    let library = format!(
        "def short():\n{}\ndef long(a,\n         b):\n    '''Docs.'''\n{}",
        filler(5),
        filler(200)
    );
    let caller = format!(
        "from app import run\ndef main():\n{}    run()\n{}",
        filler(20),
        filler(20)
    );
    let app = |body: &str| format!("from library import *\ndef run():\n    {body}\n");
    let repo = Repo::changing(
        &[
            ("library.py", &library),
            ("main.py", &caller),
            ("app.py", &app("pass")),
        ],
        &[("app.py", &app("long(short(), 1)"))],
    );
    let context = Deputy::new("")
        .on(&repo, &["context", "--sources", "graph"])
        .json();
    let mut shown: Vec<String> = context["chunks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|chunk| {
            format!(
                "{}-{} {}",
                chunk["start_line"], chunk["end_line"], chunk["ids"][0]
            )
        })
        .collect();
    shown.sort();
    assert_eq!(
        shown,
        [
            "1-6 \"library.py#short\"",
            "20-26 \"main.py#main\"",
            "8-10 \"library.py#long\""
        ]
    );
}

#[test]
fn the_budget_holds_and_no_line_is_shown_twice() {
    let callers: Vec<(String, String)> = (0..80)
        .map(|n| {
            (
                format!("caller_{n}.py"),
                format!("from app import run\n{}", "run(1)\nother = 2\n".repeat(4)),
            )
        })
        .collect();
    let mut before: Vec<(&str, &str)> = callers
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()))
        .collect();
    before.push(("app.py", "def run(a):\n    return a\n"));
    let repo = Repo::changing(&before, &[("app.py", "def run(a, b):\n    return a\n")]);
    let deputy = Deputy::new("");
    for budget in [0, 100, 1000] {
        let text = deputy
            .run(&[
                "context",
                "--repo",
                repo.path().to_str().unwrap(),
                "--budget",
                &budget.to_string(),
            ])
            .stdout;
        assert!(
            (budget * 2..=budget * 4).contains(&text.trim().len()),
            "{budget}: {text}"
        );
    }
    let mut seen = std::collections::HashSet::new();
    for chunk in deputy.on(&repo, &["context"]).json()["chunks"]
        .as_array()
        .unwrap()
    {
        assert_ne!(chunk["path"], "app.py");
        assert!(
            (chunk["start_line"].as_u64().unwrap()..=chunk["end_line"].as_u64().unwrap())
                .all(|line| seen.insert((chunk["path"].to_string(), line)))
        );
    }
}

#[test]
fn lexical_search_splits_names_and_reads_docs_and_other_source_but_no_data() {
    let mention = "the loyalty discount\n";
    let repo = Repo::changing(
        &[
            ("old.ts", "const LOYALTY_DISCOUNT = 1;\n"),
            (
                "guide.md",
                "# Intro\nHello\n\n# Prices\nThe loyalty discount\n",
            ),
            ("rules.sql", mention),
            ("data.json", mention),
            ("rows.csv", mention),
            ("a.min.js", mention),
            ("gen.py", "# @generated\nloyalty_discount = 1\n"),
        ],
        &[("cart.ts", "export const loyaltyDiscount = 2;\n")],
    );
    let context = Deputy::new("").on(&repo, &["context"]).json();
    assert_eq!(
        each(&context["chunks"], "path"),
        ["old.ts", "rules.sql", "guide.md"]
    );
    assert_eq!(
        (
            &context["chunks"][2]["start_line"],
            &context["chunks"][2]["sources"]
        ),
        (&4.into(), &json!(["lexical"]))
    );
}

const SYNONYMS: [&[&str]; 6] = [
    &["erase", "delete"],
    &["stale", "expired"],
    &["visitor", "user"],
    &["ticket", "session"],
    &["store", "database"],
    &["paint", "wall", "green", "brush", "wide"],
];

fn reimplemented() -> Repo {
    Repo::changing(
        &[
            (
                "helpers.py",
                "def delete(expired, user, session, database): ...\n",
            ),
            ("decor.py", "def paint(wall, green, brush, wide): ...\n"),
        ],
        &[(
            "new.js",
            "const erase = (stale, visitor, ticket, store) => 0;\n",
        )],
    )
}

fn with_model(folder: &Path, settings: &str) -> Deputy {
    Deputy::new(settings).env("DEPUTY_EMBEDDINGS__MODEL", folder.to_str().unwrap())
}

#[test]
fn semantic_search_reads_transformers_and_model2vec_models() {
    for layout in [vectors::Layout::Transformer, vectors::Layout::Model2Vec] {
        let model = vectors::model(&SYNONYMS, layout);
        let context = with_model(model.path(), "")
            .on(&reimplemented(), &["context"])
            .json();
        assert_eq!(
            (
                each(&context["chunks"], "path"),
                each(&context["chunks"], "sources")
            ),
            (vec![json!("helpers.py")], vec![json!(["semantic"])]),
            "{context:#}"
        );
    }
}

#[test]
fn a_hub_model_is_downloaded_once() {
    let model = vectors::model(&SYNONYMS, vectors::Layout::Transformer);
    let deputy = Deputy::new("")
        .env("DEPUTY_EMBEDDINGS__MODEL", "acme/tiny")
        .env("HF_ENDPOINT", &vectors::hub("acme/tiny", model.path()));
    assert_eq!(
        each(
            &deputy.on(&reimplemented(), &["context"]).json()["chunks"],
            "path"
        ),
        ["helpers.py"]
    );
    drop(model);
    assert_eq!(
        each(
            &deputy.on(&reimplemented(), &["context"]).json()["chunks"],
            "path"
        ),
        ["helpers.py"]
    );
}

#[test]
fn a_model_that_cannot_be_had_is_named_and_the_review_goes_on() {
    let damaged = vectors::model(&SYNONYMS, vectors::Layout::Transformer);
    std::fs::write(
        damaged.path().join("model.safetensors"),
        "<html>not a model</html>",
    )
    .unwrap();
    let reviewer = ScriptedModel::new(|_| None);
    for (name, cause) in [
        ("acme/absent", "404"),
        ("./no/such/folder", "neither a folder nor a hub id"),
        (damaged.path().to_str().unwrap(), "not a safetensors file"),
    ] {
        let deputy = Deputy::new(&reviewer.settings())
            .env("DEPUTY_EMBEDDINGS__MODEL", name)
            .env("HF_ENDPOINT", &vectors::hub("acme/tiny", damaged.path()));
        let run = deputy.review(&editing(&[5]));
        assert_eq!((run.code, &run.json()["outcome"]), (0, &"complete".into()));
        assert_has(&run.json()["warnings"][0], "Semantic search was left out");
        assert_has(&run.json()["warnings"][0], cause);
    }
}

#[test]
fn an_embeddings_endpoint_reorders_the_hits_and_may_fail() {
    let repo = Repo::changing(
        &[
            ("near.py", "loyalty_discount_rate = 1\n"),
            ("far.py", "discount = 'favoured'\n"),
        ],
        &[("cart.js", "const loyaltyDiscountRate = 'x';\n")],
    );
    let context = |url: &str| {
        Deputy::new(&format!(
            "[embeddings.rerank]\nbase_url = '{url}'\nmodel = 'm'"
        ))
        .on(&repo, &["context"])
        .json()
    };
    let endpoint = vectors::endpoint(|text| text.contains("favoured") || text.starts_with("const"));
    assert_eq!(
        each(&context(&format!("{endpoint}/v1"))["chunks"], "path"),
        ["far.py", "near.py"]
    );

    let without = context(&format!("{endpoint}/wrong"));
    assert_eq!(each(&without["chunks"], "path"), ["near.py", "far.py"]);
    assert_has(&without["warnings"][0], "not reranked");
}

#[test]
fn search_ranks_by_stack_frames_identifiers_and_words() {
    let repo = Repo::with(&[
        ("src/shop/views.py", "def show(request): pass\n"),
        ("src/shop/money.py", "def round_half(value): pass\n"),
        ("src/admin/money.py", "def export(value): pass\n"),
        (
            "src/shop/mail.py",
            "def send(): 'Sends the receipt to the customer.'\n",
        ),
        (
            "tests/test_mail.py",
            "def test_send(): 'The receipt reaches the customer. round_half'\n",
        ),
    ]);
    let deputy = Deputy::new("");
    for (report, expected) in [
        (
            "Crash\nTraceback:\n  File \"/opt/venv/shop/views.py\", line 3\n  File \"C:\\venv\\shop\\money.py\", line 9\nTypeError",
            "src/shop/money.py",
        ),
        ("`round_half` is off by one", "src/shop/money.py"),
        ("Customer never gets a receipt", "src/shop/mail.py"),
    ] {
        assert_eq!(
            deputy.on(&repo, &["search", report]).json()["files"][0]["path"],
            expected,
            "{report}"
        );
    }

    let mut piped = deputy
        .command(&["search", "-", "--repo", repo.path().to_str().unwrap()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    piped
        .stdin
        .take()
        .unwrap()
        .write_all(b"see admin/money.py")
        .unwrap();
    assert_has(
        String::from_utf8_lossy(&piped.wait_with_output().unwrap().stdout)
            .lines()
            .next()
            .unwrap(),
        "src/admin/money.py  ",
    );
    assert_eq!(deputy.on(&repo, &["search", " "]).code, 2);
}
