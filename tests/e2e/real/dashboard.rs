use deputy_testkit::model::{API_KEY, ScriptedModel, comment};
use deputy_testkit::wait_for;
use serde_json::{Value, json};

use super::browser::Browser;
use super::gitea::as_author;
use super::service;
use crate::harness::*;

#[test]
fn a_browser_goes_from_an_empty_folder_to_a_review_and_tunes_the_next() {
    let (gitea, repo) = (service("GITEA_URL"), editing(&[5, 40]));
    let api = |method: &str, path: &str, body: Value| {
        as_author(method, &format!("/repos/author/browser{path}"), body)
    };
    as_author(
        "POST",
        "/user/repos",
        json!({ "name": "browser", "private": true, "default_branch": "main" }),
    );
    api(
        "PUT",
        "/collaborators/deputy",
        json!({ "permission": "write" }),
    );
    let header = format!(
        "http.extraHeader=Authorization: token {}",
        service("GITEA_AUTHOR_TOKEN")
    );
    for branch in ["main", "change", "change:second"] {
        repo.git(&[
            "-c",
            &header,
            "push",
            "-q",
            &format!("{gitea}/author/browser.git"),
            branch,
        ]);
    }
    wait_for("Gitea to see the pushes", || {
        (api("GET", "/branches", Value::Null).as_array()?.len() == 3).then_some(())
    });
    for head in ["change", "second"] {
        api(
            "POST",
            "/pulls",
            json!({ "title": "Change <img src=x>", "head": head, "base": "main" }),
        );
    }
    let posted = |number: u32| {
        api("GET", &format!("/pulls/{number}/reviews"), Value::Null)[0]["comments_count"].clone()
    };

    let model = ScriptedModel::reporting(&[
        comment("app.py", 5, "Sure."),
        comment("app.py", 40, "Less sure.").with("confidence_score", 0.7),
    ]);
    let deputy = Deputy::new("").env("DEPUTY_SERVER__ADMIN_TOKEN", "");
    let (server, browser) = (deputy.serve(), Browser::start());
    browser.set_width(1280);
    browser.open(&server.url);
    browser.type_into(
        "Admin token",
        server
            .log()
            .split_once("only this once: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap(),
    );
    browser.click("Sign in");

    let connect = |fields: &[(&str, &str)]| {
        fields
            .iter()
            .for_each(|(label, keys)| browser.type_into(label, keys));
        browser.click("Save and test");
        browser.wait_to_read("It works");
    };
    browser.click("Add a model");
    connect(&[
        ("Model", "scripted"),
        ("API key", API_KEY),
        ("Address", &format!("{}/v1", model.url)),
    ]);
    browser.click("Gitea");
    connect(&[("Address", &gitea), ("Token", &service("GITEA_BOT_TOKEN"))]);

    let review = |number: u32, outcome: &str| {
        browser.click("Overview");
        browser.type_into(
            "pull request",
            &format!("{gitea}/author/browser/pulls/{number}"),
        );
        browser.click("Review it");
        browser.wait_to_read(outcome);
        browser.wait_to_read("Review again");
    };
    review(1, "Review complete: 2 findings");
    browser.wait_to_read("Change <img src=x>");

    browser.click("Agents");
    browser.click("Error");
    browser.wait_to_read("2 of 2");
    let right_arrow = "\u{e014}";
    browser.type_into("Threshold", &right_arrow.repeat(15));
    browser.wait_to_read("At 0.8");
    browser.wait_to_read("1 of 2");
    browser.click("Save");
    browser.wait_to_read("Saved.");
    review(2, "below the error agent's threshold of 0.8");
    assert_eq!([posted(1), posted(2)], [2, 1]);

    browser.set_width(375);
    let last = browser.evaluate("location.pathname");
    for path in [
        last.as_str().unwrap(),
        "/",
        "/reviews",
        "/agents",
        "/edit/agent?name=error",
        "/notes",
        "/analytics",
        "/experiment",
        "/connections",
        "/edit/server",
        "/audit",
    ] {
        browser.open(&format!("{}{path}", server.url));
        assert_eq!(browser.evaluate("document.querySelector('nav') && document.documentElement.scrollWidth <= innerWidth"), true, "{path} does not fit a phone");
    }
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
