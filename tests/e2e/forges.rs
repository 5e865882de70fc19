//! What only some forges do.

use deputy_testkit::forge::{FakeForge, Kind, WEBHOOK_SECRET};
use deputy_testkit::model::{ScriptedModel, comment};

use crate::harness::*;

#[test]
fn several_forges_of_one_kind_are_kept_apart() {
    let [one, two] = [5, 40].map(|line| FakeForge::hosting(Kind::GitLab, &editing(&[line])));
    let model = ScriptedModel::reporting(&[
        comment("app.py", 5, "Five."),
        comment("app.py", 40, "Forty."),
    ]);
    let deputy = Deputy::new(&format!(
        "{}{}{}",
        one.settings("one"),
        two.settings("two").replace("/gitlab/'", "/gitlab'"),
        model.settings()
    ));
    let server = deputy.serve();
    let webhook = one.webhook("opened");
    assert_eq!(
        [
            server.deliver_to("one", &webhook),
            server.deliver_to("two", &two.webhook("opened"))
        ],
        [202; 2]
    );
    server.settle();
    assert_eq!(
        [one, two].map(|forge| forge
            .inline()
            .iter()
            .map(|comment| comment.line)
            .collect::<Vec<_>>()),
        [[5], [40]]
    );
}

#[test]
fn gitlab_may_sign_its_webhooks() {
    let forge = FakeForge::hosting(Kind::GitLab, &editing(&[5]));
    let deputy = Deputy::new(
        &forge
            .settings("forge")
            .replace(WEBHOOK_SECRET, "whsec_a2V5"),
    );
    let server = deputy.serve();
    let mut webhook = forge.signed("Push Hook", "{}".into());
    webhook.headers.truncate(1);
    // The second is the HMAC of `7.1700000000.{}` under the key "key".
    webhook.headers.extend([
        ("webhook-id", "7".into()),
        ("webhook-timestamp", "1700000000".into()),
        (
            "webhook-signature",
            "v1,b2xk v1,62dQWDJBmyLQbjKuSALG1nK/Tac7x1bCtR9xrmxJtDc=".into(),
        ),
    ]);
    assert_eq!(server.deliver(&webhook), 200);
    webhook.body.push(' ');
    assert_eq!(server.deliver(&webhook), 401);
}

#[test]
fn data_center_takes_an_unsigned_ping_and_before_9_3_gets_no_range() {
    let finding = comment("app.py", 5, "Both.")
        .with("end_line", 6)
        .with("corrective_code", "a = 1\nb = 2");
    let scene = Scene::new(Kind::DataCenter, editing(&[5, 6]), &[finding]);
    let mut ping = scene
        .forge
        .signed("diagnostics:ping", r#"{"test": true}"#.into());
    ping.headers.pop();
    assert_eq!(scene.server.deliver(&ping), 200);

    scene.forge.state().version = "8.19.0";
    scene.happen("opened");
    assert_has(&scene.forge.inline()[0].body, "lines 5 to 6");
    assert_lacks(&scene.forge.inline()[0].body, "suggestion");
}

#[test]
fn ranges_of_removed_lines_and_in_new_files_are_taken() {
    for kind in Kind::EACH {
        let repo = editing(&[5, 6]);
        repo.commit("Add", &[("new.py", "a = 1\nb = 2\n")]);
        let scene = Scene::new(
            kind,
            repo,
            &[
                comment("app.py", 5, "Needed.")
                    .with("end_line", 6)
                    .with("side", "old"),
                comment("new.py", 1, "Wrong.").with("end_line", 2),
            ],
        );
        scene.happen("opened");
        let shift = u64::from(kind == Kind::Gitea);
        assert_eq!(
            scene
                .forge
                .inline()
                .iter()
                .map(|comment| (comment.first_line - shift, comment.line, comment.old_side))
                .collect::<Vec<_>>(),
            [(5, 6, true), (1, 2, false)],
            "{kind:?}"
        );
    }
}

#[test]
fn the_doctor_signs_in_to_each() {
    for kind in Kind::ALL {
        let forge = FakeForge::hosting(kind, &editing(&[5]));
        assert_has(
            Deputy::new(&forge.settings("forge"))
                .run(&["doctor"])
                .stdout,
            "signed in to",
        );
        let refused = Deputy::new(
            &forge
                .settings("forge")
                .replace("token = '", "token = 'x")
                .replace("app_id = ", "app_id = 9"),
        )
        .run(&["doctor"]);
        assert_eq!(refused.code, 3, "{kind:?}");
    }
}
