//! The rest of the end-to-end tests are in the workspace's `tests/`. They run the binary that
//! cargo builds for this one.

use std::process::Command;

#[test]
fn a_wrong_call_exits_with_2_and_names_the_choices() {
    for (arguments, expected) in [
        (&["reveiw"][..], "'review'"),
        (
            &["review", "--fail-on", "bad"],
            "critical, high, medium or low",
        ),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_deputy"))
            .args(arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(expected),
            "{output:?}"
        );
    }
}
