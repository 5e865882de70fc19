use deputy_syntax::{Language, Parsed, Rule};

/// A rule, the file endings that it serves, code that it must flag, and code that it must not.
const EXAMPLES: &[(&str, &str, &str, &str)] = &[
    (
        "assert-on-tuple",
        "py",
        "assert (a, 'why')",
        "assert (a), 'why'\nassert a, (1, 2)\nassert (a, b) == c",
    ),
    (
        "identity-with-literal",
        "py",
        "a is 'x'",
        "a is None\na == 'x'",
    ),
    (
        "except-with-or",
        "py",
        "try: a()\nexcept A or B as e: pass",
        "try: a()\nexcept (A, B): c = a or b",
    ),
    (
        "raise-not-implemented",
        "py",
        "raise NotImplemented('x')",
        "raise NotImplementedError\nreturn NotImplemented",
    ),
    (
        "unsafe-yaml-load",
        "py",
        "yaml.load(a, Loader=yaml.Loader)",
        "yaml.load(a, Loader=yaml.SafeLoader)",
    ),
    (
        "comparison-with-nan",
        "js ts tsx",
        "if (a === NaN) b();",
        "Number.isNaN(a); a = NaN;",
    ),
    (
        "comparison-with-new-object",
        "js ts tsx",
        "if (a === []) b();",
        "a === b; a = [];",
    ),
    (
        "async-predicate",
        "js ts tsx",
        "a.filter(async (b) => c(b));",
        "a.map(async (b) => b); a.filter(asyncCheck); await a.some(async (b) => b);",
    ),
    (
        "debugger",
        "js ts tsx",
        "debugger;",
        "// debugger;\nlog('debugger');",
    ),
    (
        "deferred-time-since",
        "go",
        "package a\nfunc f() { defer log(time.Since(t)) }",
        "package a\nfunc f() { defer func() { log(time.Since(t)) }() }",
    ),
    (
        "skipped-certificate-check",
        "go",
        "package a\nvar c = tls.Config{InsecureSkipVerify: true}",
        "package a\nvar c = tls.Config{InsecureSkipVerify: flag}",
    ),
    (
        "string-identity",
        "java",
        "class A { boolean b = c == \"x\"; }",
        "class A { boolean b = c == 'x' || c.equals(\"x\"); }",
    ),
    (
        "decimal-from-double",
        "java",
        "class A { Object b = new BigDecimal(0.1); }",
        "class A { Object b = new BigDecimal(\"0.1\"), c = new BigDecimal(0.5); }",
    ),
    (
        "skipped-certificate-check",
        "rs",
        "fn f() { a.danger_accept_invalid_certs(true); }",
        "fn f() { a.danger_accept_invalid_certs(flag); }",
    ),
    (
        "guard-dropped-at-once",
        "rs",
        "fn f() { let _ = a.lock().unwrap(); }",
        "fn f() { let _guard = a.lock().unwrap(); }",
    ),
    (
        "interpolated-sql",
        "rb",
        "User.where(\"a = #{params[:a]}\")",
        "User.where('a like ?', \"#{params[:a]}%\")",
    ),
    (
        "request-data-executed",
        "php",
        "<?php unserialize($_GET['a']);",
        "<?php unserialize($a); json_decode($_GET['a']);",
    ),
    (
        "interpolated-sql",
        "cs",
        "db.A.FromSqlRaw($\"select * where a = {a}\");",
        "db.A.FromSqlRaw(\"select * where a = {0}\", a);",
    ),
    (
        "unbounded-read",
        "c cpp",
        "void f() { gets(a); }",
        "void f() { fgets(a, 9, stdin); }",
    ),
];

#[test]
fn every_rule_flags_its_example_and_spares_its_counter_example() {
    let mut tested = Vec::new();
    for (id, endings, faulty, sound) in EXAMPLES {
        for language in endings
            .split(' ')
            .map(|ending| Language::of(&format!("a.{ending}")).unwrap())
        {
            let flagged = |source: &str| {
                Rule::run(Rule::built_in(language).iter(), language, source)
                    .into_iter()
                    .map(|found| found.rule)
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                (flagged(faulty), flagged(sound)),
                (vec![id.to_string()], vec![]),
                "{language:?}"
            );
            tested.push((language.name, *id));
        }
    }
    for language in Language::all() {
        assert!(
            Rule::built_in(language)
                .iter()
                .all(|rule| tested.contains(&(language.name, rule.id()))),
            "{language:?}"
        );
    }
}

#[test]
fn calls_are_held_against_signatures() {
    for (path, function, call, expected) in [
        ("a.py", "def f(a, b=1, *, c): pass", "f(1, c=2)", Some(None)),
        (
            "a.py",
            "def f(a, b=1, *, c): pass",
            "f(1, 2)",
            Some(Some("does not pass `c`")),
        ),
        (
            "a.py",
            "def f(a, /, *b): pass",
            "f(a=1)",
            Some(Some("passes `a`, which it does not take")),
        ),
        (
            "a.py",
            "def f(a, **b): pass",
            "f(1, a=2)",
            Some(Some("passes `a` twice")),
        ),
        (
            "a.py",
            "class A:\n  def f(self, a: int): pass",
            "x.f(1, 2)",
            Some(Some("passes 2 by position, where it takes 1")),
        ),
        ("a.py", "def f(a): pass", "f(*b)", None),
        ("a.py", "@wrap\ndef f(a): pass", "f()", None),
        (
            "a.ts",
            "function f(this: A, a: number, b?: string, c = 1) {}",
            "f(1);",
            Some(None),
        ),
        (
            "a.ts",
            "const f = (a: number, ...b: string[]) => 1;",
            "f();",
            Some(Some("does not pass `a`")),
        ),
        ("a.ts", "const f: Handler = (a) => 1;", "f(1, 2);", None),
    ] {
        let language = Language::of(path).unwrap();
        let signature = Parsed::new(language, function)
            .unwrap()
            .signature("f", function.lines().count() as u32);
        let arguments = Parsed::new(language, call).unwrap().arguments("f", 1);
        let verdict = signature
            .zip(arguments)
            .map(|(signature, arguments)| signature.objection(&arguments));
        assert_eq!(
            verdict.as_ref().map(Option::as_deref),
            expected,
            "{function}; {call}"
        );
    }
}
