use deputy_testkit::forge::Kind;
use deputy_testkit::model::comment;

use crate::harness::*;

#[test]
fn what_a_team_keeps_declining_is_held_back_unless_it_is_critical_or_about_security() {
    let remark = |line: u32, name: &str| {
        comment(
            "app.py",
            line,
            &format!("The magic number in `{name}` needs a named constant."),
        )
    };
    let scene = Scene::new(Kind::GitHubToken, editing(&[5, 40, 80, 120]), &[]);
    for name in ["total", "price", "limit"] {
        scene.model.report(&[remark(5, name)]);
        scene.happen("opened");
        assert_eq!(scene.anchors(), ["app.py:5"]);
        scene.forge.state().inline[0].resolved = true;
        scene.happen("resolved");
        scene.forge.open_another();
    }
    scene.model.report(&[
        remark(5, "rate"),
        remark(40, "key").with("bucket", "security"),
        remark(80, "size").with("severity", "critical"),
        comment("app.py", 120, "It divides by zero."),
    ]);
    let report = scene.report(&scene.happen("opened"));
    assert_eq!(scene.anchors(), ["app.py:120", "app.py:40", "app.py:80"]);
    assert_has(
        &report["dropped"][0]["reason"],
        "this team has declined 3 like it on 3 pull requests",
    );
    assert_has(
        scene.forge.summary(),
        "1 finding like those that this team keeps declining",
    );
}
