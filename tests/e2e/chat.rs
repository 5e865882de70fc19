use deputy_testkit::forge::{Fault, Kind};
use deputy_testkit::model::{ANSWER, Reply, SUMMARY, ScriptedModel, comment};
use deputy_testkit::{request, wait_for};

use crate::harness::*;

fn reviewed(kind: Kind, settings: &str, chat: fn(&str) -> Option<Reply>) -> Scene {
    let model = ScriptedModel::new(move |call| match call.step.as_str() {
        "chat" if call.tool_results().is_empty() => {
            chat(call.prompt.rsplit(" wrote:").next().unwrap())
        }
        _ => one_finding(call),
    });
    let scene = Scene::with(kind, editing(&[5]), model, settings);
    scene.happen("opened");
    scene
}

#[test]
fn a_question_gets_one_answer_in_its_thread_that_knows_the_code_and_the_finding() {
    for kind in Kind::ALL {
        let scene = reviewed(kind, "", |_| {
            Some(Reply::Tools(vec![(
                "read_file",
                r#"{"path": "other.py"}"#.into(),
            )]))
        });
        let first = &scene.forge.inline()[0];
        let webhook = scene.forge.say("author", Some(first), "#dd why?");
        scene.forge.fail(Fault {
            request: "deputy:answer".into(),
            status: 502,
            times: 1,
            after_storing: true,
            ..Fault::default()
        });
        let mut again = webhook.clone();
        again.headers[1].1.push('x');
        for webhook in [webhook, again] {
            assert_eq!(scene.server.deliver(&webhook), 202);
        }
        scene.server.settle();

        let [answer] = &scene.forge.answers()[..] else {
            panic!("{kind:?}: {:#?}", scene.forge.answers())
        };
        assert!(
            answer.body.starts_with(ANSWER) && (answer.path.as_str(), answer.line) == ("app.py", 5),
            "{answer:?}"
        );
        let call = scene.model.calls_to("chat").pop().unwrap();
        for expected in [
            "5 + value_5 = changed(5)",
            "19 | value_19",
            "app.py:5 (medium, open): Fails.",
            "@author wrote:\n> #dd why?",
            "two = 2",
        ] {
            assert_has(&call.prompt, expected);
        }
        assert_lacks(&call.prompt, "deputy:");
        let signs = scene
            .forge
            .state()
            .inline
            .iter()
            .filter(|comment| comment.reactions == ["eyes"] || comment.body.contains("deputy:seen"))
            .count();
        assert_eq!(signs, 1, "{kind:?}");
    }
}

#[test]
fn only_real_calls_by_people_are_answered() {
    let scene = reviewed(Kind::GitHubApp, "", |_| None);
    for call in [
        " #dd - why?",
        "#dd: why?",
        "\\#dd why?",
        "@diff-deputy why?",
        "#deputydev\r\nwhy?\r\n",
    ] {
        assert_has(scene.ask("author", None, call).unwrap(), ANSWER);
    }
    assert_has(
        scene.ask("author", None, "#DD review").unwrap(),
        "Nothing is new",
    );
    assert_has(
        scene.ask("author", None, "#dd revew").unwrap(),
        "Did you mean `#dd review`?",
    );
    for (author, text) in [
        ("author", "> #dd why?"),
        ("author", "```\n#dd why?\n```"),
        ("author", "#ddd is grey"),
        ("author", "@maintainer why?"),
        ("other[bot]", "#dd review full"),
    ] {
        assert_eq!(scene.ask(author, None, text), None, "{text}");
    }
    assert_eq!(scene.model.calls_to("chat").len(), 5);
    for kind in Kind::EACH {
        assert_eq!(
            reviewed(kind, "", |_| None).ask(kind.bot(), None, "#dd help"),
            None
        );
    }
}

#[test]
fn an_answer_is_filtered_and_suggests_only_where_that_applies() {
    for (kind, fence) in [
        (Kind::GitHubApp, "```suggestion\n"),
        (Kind::GitLab, "```suggestion:-0+0\n"),
        (Kind::Gitea, "```\n"),
    ] {
        let scene = reviewed(kind, "", |_| {
            Some(Reply::text("/close\n@all\n```suggestion\nvalue_5 = 0\n```"))
        });
        let answer = scene
            .ask(
                "author",
                Some(&scene.forge.inline()[0]),
                "#dd how should this line read?",
            )
            .unwrap();
        assert_has(
            answer,
            &format!("\\/close\n`@all`\n{fence}value_5 = 0\n```"),
        );
        assert_lacks(
            scene.ask("author", None, "#dd and here?").unwrap(),
            "```suggestion",
        );
    }
}

#[test]
fn a_plain_reply_is_understood_and_we_concede_when_the_author_is_right() {
    for kind in Kind::EACH {
        let scene = reviewed(kind, "[review]\nblock_on = 'medium'", |said| {
            Some(Reply::text(if said.contains("Thanks") {
                "NO ANSWER NEEDED"
            } else {
                "You are right.\nVERDICT: WITHDRAWN"
            }))
        });
        let (first, last_status) = (&scene.forge.inline()[0], || {
            scene.forge.statuses().pop().unwrap().to_lowercase()
        });
        assert!(last_status().starts_with("fail"));
        assert_eq!(scene.ask("author", Some(first), "Thanks"), None);
        assert_eq!(scene.ask("stranger", Some(first), "Withdraw it."), None);
        assert_has(
            scene
                .ask("author", Some(first), "It is never empty.")
                .unwrap(),
            "You are right.\n\nI withdraw this finding.",
        );
        assert_has(scene.forge.summary(), "· declined");
        assert!(last_status().starts_with("success"));
        assert_eq!(scene.forge.inline()[0].resolved, kind != Kind::Gitea);
        assert_eq!(scene.model.calls_to("chat").len(), 2);
    }
}

#[test]
fn spending_and_deciding_need_write_access() {
    for kind in Kind::EACH {
        let scene = reviewed(kind, "", |_| None);
        let calls = scene.model.calls().len();
        assert_has(
            scene.ask("stranger", None, "#dd why?").unwrap(),
            "needs write access",
        );
        scene.forge.fork();
        for command in [
            "review full",
            "summary",
            "ignore app.py:5",
            "remember nothing",
            "pause",
            "config",
        ] {
            assert_has(
                scene
                    .ask("stranger", None, &format!("#dd {command}"))
                    .unwrap(),
                "needs write access",
            );
        }
        assert_eq!(scene.model.calls().len(), calls);
        assert_has(
            scene
                .ask("stranger", None, "#dd as the author: why?")
                .unwrap(),
            ANSWER,
        );
        assert_has(
            scene.ask("maintainer", None, "#dd summary").unwrap(),
            SUMMARY,
        );
    }
}

#[test]
fn the_operator_can_name_writers_and_limit_calls() {
    let scene = reviewed(Kind::BitbucketToken, "[chat]\nper_hour = 2", |_| None);
    let said = [(); 4].map(|()| scene.ask("maintainer", None, "#dd pause"));
    assert_has(
        said[1].as_ref().unwrap(),
        "add `{maintainer-uuid}` to the forge's `writers`",
    );
    assert_has(said[2].as_ref().unwrap(), "limit of 2 calls");
    assert_eq!(said[3], None);

    let deputy = scene
        .deputy
        .env("DEPUTY_FORGES__FORGE__WRITERS", "{author-uuid}");
    drop(scene.server);
    let scene = Scene {
        server: deputy.serve(),
        deputy,
        ..scene
    };
    assert_has(scene.ask("author", None, "#dd pause").unwrap(), "Paused");
}

#[test]
fn a_draft_is_reviewed_when_asked_and_a_focus_reaches_the_agents() {
    let scene = Scene::new(
        Kind::GitLab,
        editing(&[5, 40]),
        &[comment("app.py", 5, "Fails.")],
    );
    scene.forge.state().draft = true;
    scene.happen("opened");
    scene.ask("author", None, "#dd review");
    assert_eq!(scene.anchors(), ["app.py:5"]);
    scene.model.report(&[
        comment("app.py", 5, "Again."),
        comment("app.py", 40, "Overlooked."),
    ]);
    scene.ask("author", None, "#dd review the rounding");
    assert_has(
        &scene.model.calls_to("error/review")[1].prompt,
        "> the rounding",
    );
    assert_eq!(scene.anchors(), ["app.py:40", "app.py:5"]);
}

#[test]
fn a_pause_holds_until_resume_catches_up() {
    let scene = reviewed(Kind::Gitea, "", |_| None);
    scene.ask("author", None, "#dd pause");
    scene.push(&[("app.py", &numbered(&[5, 40]))]);
    assert_has(&scene.happen("synchronize")["detail"], "paused");
    scene.ask("author", None, "#dd resume");
    assert_has(scene.forge.summary(), &scene.forge.state().head());
}

#[test]
fn notes_reach_later_reviews_until_they_are_deleted() {
    let scene = reviewed(Kind::GitHubApp, "", |_| None);
    let knows = |note: &str| {
        scene.ask("author", None, "#dd review full");
        scene
            .model
            .calls_to("error/review")
            .pop()
            .unwrap()
            .prompt
            .contains(note)
    };
    for note in ["Money is in cents.", "Lists are never empty."] {
        scene.ask("author", None, &format!("#dd remember {note}"));
    }
    assert!(knows("Money is in cents."));
    let ids = each(&scene.server.api("notes")["notes"], "id");
    assert_has(
        scene.ask("author", None, "#dd notes").unwrap(),
        &format!("`{}` Money is in cents.", ids[0].as_str().unwrap()),
    );
    scene.ask(
        "author",
        None,
        &format!("#dd forget {}", ids[0].as_str().unwrap()),
    );
    assert_eq!(
        request(
            "DELETE",
            &format!(
                "{}/api/v1/notes/{}",
                scene.server.url,
                ids[1].as_str().unwrap()
            ),
            &[("authorization", "Bearer admin")],
            ""
        )
        .0,
        204
    );
    assert!(!knows("Money is in cents.") && !knows("never empty"));
}

#[test]
fn config_says_where_each_value_comes_from() {
    let repo = deputy_testkit::Repo::changing(
        &[(".deputy.toml", "[agents.error]\nthreshold = 0.5")],
        &[("a.py", "a = 1\n")],
    );
    let scene = Scene::with(
        Kind::Gitea,
        repo,
        ScriptedModel::new(|_| None),
        "[review]\nmax_comments = 3\n[policy]\nlocked = ['review.max_comments']",
    );
    let answer = scene.ask("author", None, "#dd config").unwrap();
    for row in [
        "`agents.error.threshold` | `0.5` | `.deputy.toml` |",
        "`review.max_comments` | `3` | the operator, locked |",
        "`review.verify` | `true` | built in |",
    ] {
        assert_has(&answer, row);
    }
}

#[test]
fn a_failure_is_answered_too() {
    let scene = reviewed(Kind::GitHubToken, "", |_| {
        Some(Reply::error(400, "no such model"))
    });
    assert_has(
        scene.ask("author", None, "#dd why?").unwrap(),
        "no such model",
    );
    scene.forge.fail(Fault {
        request: "info/refs".into(),
        status: 500,
        times: 99,
        ..Fault::default()
    });
    assert_has(
        scene.ask("author", None, "#dd and now?").unwrap(),
        "Reading the repository failed",
    );
}

#[test]
fn a_command_does_not_wait_for_a_running_review_or_end_it() {
    let scene = Scene::new(
        Kind::GitHubApp,
        editing(&[5]),
        &[comment("app.py", 5, "Fails.")],
    );
    scene.open_and_hold();
    scene
        .server
        .deliver(&scene.forge.say("author", None, "#dd help"));
    wait_for("the answer", || scene.forge.answers().pop());
    scene.model.hold(false);
    scene.server.settle();
    assert_eq!(
        (
            scene.anchors().len(),
            scene.server.api("reviews")["reviews"]
                .as_array()
                .unwrap()
                .len()
        ),
        (1, 1)
    );
}
