use std::process::Command;

/// Each prints what the last statement of its argument gives.
const PYTHON: &str = r#"import ast, json, sys
*steps, last = ast.parse(sys.argv[1]).body
try:
    exec(compile(ast.Module(steps, []), "", "exec"))
    print(json.dumps(eval(ast.unparse(last)), separators=(",", ":")))
except Exception as error:
    print(type(error).__name__)
"#;
const NODE: &str = r#"const show = v => Array.isArray(v) ? `[${v.map(show)}]` : typeof v === "string" ? JSON.stringify(v) : String(v);
try { console.log(show((0, eval)(process.argv[1]))) } catch (error) { console.log(error.name) }"#;

#[test]
fn every_note_has_an_example_that_gives_what_it_says_in_python_and_in_node() {
    let file: toml::Table = include_str!("../../../crates/review/notes/python-javascript.toml")
        .parse()
        .unwrap();
    let notes = file["note"].as_array().unwrap();
    assert!(notes.len() > 50);
    for note in notes {
        let [python, node] = [
            ("python", "python3", &["-c", PYTHON][..]),
            ("javascript", "node", &["-e", NODE, "--"]),
        ]
        .map(|(language, program, arguments)| {
            let output = Command::new(program)
                .args(arguments)
                .arg(note[language]["code"].as_str().unwrap())
                .output()
                .unwrap();
            let given = String::from_utf8(output.stdout).unwrap();
            assert_eq!(
                given.trim_end(),
                note[language]["gives"].as_str().unwrap(),
                "{note}"
            );
            given
        });
        assert_ne!(python, node, "{note}");
    }
}
