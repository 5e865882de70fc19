use deputy_testkit::identity::IdentityProvider;
use deputy_testkit::request;
use deputy_testkit::web::{Answer, Visitor};
use serde_json::{Value, json};

use crate::harness::*;

const PUBLIC_URL: &str = "https://127.0.0.1:1";

/// Read from the router itself, so that a new route cannot be forgotten here.
fn guarded_routes() -> Vec<(&'static str, String)> {
    let source = include_str!("../../crates/server/src/dashboard/mod.rs")
        .split("let open")
        .next()
        .unwrap();
    let routes = source.split(".route(").skip(1).flat_map(|route| {
        let path = route
            .split('"')
            .nth(1)
            .unwrap()
            .replace("{id}", "1")
            .replace("{form}", "server");
        [("GET", "get("), ("POST", "post(")]
            .into_iter()
            .filter(|(_, call)| route.contains(call))
            .map(move |(method, _)| (method, path.clone()))
    });
    let routes: Vec<_> = routes.collect();
    assert!(routes.len() > 20);
    routes
}

fn with_oidc(provider: &IdentityProvider) -> Deputy {
    Deputy::new(&format!(
        "server.public_url = '{PUBLIC_URL}'\n[oidc]\nissuer = '{}'\nclient_id = 'deputy'\nclient_secret = 'client-secret'\nadmins = ['group:ops']\nviewers = ['*@example.com']",
        provider.url
    ))
}

fn sign_in(server: &Server, provider: &IdentityProvider, claims: Value) -> (Visitor, Answer) {
    provider.vouch(claims);
    let visitor = Visitor::of(&server.url);
    let back = visitor
        .get(visitor.get("/sign-in/oidc").header("location"))
        .header("location")
        .replace(PUBLIC_URL, "");
    assert_eq!(
        Visitor::of(&server.url).get(&back).status,
        401,
        "another browser"
    );
    let answer = visitor.get(&back);
    (visitor, answer)
}

#[test]
fn every_route_refuses_a_stranger_and_every_write_a_viewer_or_another_site() {
    let provider = IdentityProvider::start();
    let deputy = with_oidc(&provider);
    let server = deputy.serve();
    let (stranger, admin, (viewer, _)) = (
        Visitor::of(&server.url),
        server.admin(),
        sign_in(&server, &provider, json!({ "email": "viewer@example.com" })),
    );
    for (method, path) in guarded_routes() {
        assert_eq!(
            stranger.send(method, &path, &[]).header("location"),
            "/sign-in",
            "{method} {path}"
        );
        if method == "POST" {
            assert_eq!(
                admin.send("POST", &path, &[("csrf", "guess")]).status,
                403,
                "{path}"
            );
            assert!(
                path == "/sign-out" || viewer.post(&path, &[]).status == 403,
                "{path}"
            );
        }
    }
    assert_eq!(
        [
            viewer.get("/agents"),
            viewer.get("/reviews/1/prompts"),
            viewer.get("/connections/github/done")
        ]
        .map(|answer| answer.status),
        [200, 403, 403]
    );

    for (path, operations) in server.api("openapi.json")["paths"].as_object().unwrap() {
        for method in operations
            .as_object()
            .unwrap()
            .keys()
            .map(|method| method.to_uppercase())
        {
            let path = path.replace("{id}", "1");
            assert_eq!(
                stranger.send(&method, &path, &[]).status,
                401,
                "{method} {path}"
            );
            assert_eq!(
                viewer.send(&method, &path, &[]).status == 401,
                method != "GET",
                "{method} {path}"
            );
            let (status, answer) =
                server.change(&method, &path["/api/v1/".len()..], json!({ "url": "" }));
            assert!(
                status < 300 || answer["error"].is_string(),
                "{method} {path} is described, but gives {status}"
            );
        }
    }
}

#[test]
fn single_sign_on_gives_roles_only_for_what_the_provider_vouches() {
    let provider = IdentityProvider::start();
    let deputy = with_oidc(&provider);
    let server = deputy.serve();
    let (admin, answer) = sign_in(&server, &provider, json!({ "groups": ["ops"] }));
    assert_has(
        answer.header("set-cookie"),
        "HttpOnly; SameSite=Lax; Secure",
    );
    assert_eq!(
        admin
            .post("/edit/server", &[("retention.reviews_days", "30")])
            .status,
        303
    );
    for (claims, status) in [
        (
            json!({ "email": "a@example.com", "email_verified": false }),
            403,
        ),
        (
            json!({ "email": "a@example.org", "groups": ["x@example.com"] }),
            403,
        ),
        (json!({ "groups": ["ops"], "aud": "other" }), 502),
        (json!({ "groups": ["ops"], "nonce": "old" }), 502),
        (json!({ "groups": ["ops"], "exp": 1 }), 502),
        (json!({ "groups": ["ops"], "iss": "other" }), 502),
    ] {
        let (visitor, answer) = sign_in(&server, &provider, claims.clone());
        assert_eq!(
            (answer.status, visitor.get("/").status),
            (status, 303),
            "{claims}"
        );
    }
}

#[test]
fn wrong_tokens_are_limited_and_signing_out_ends_the_session() {
    let deputy = Deputy::new("");
    let server = deputy.serve();
    let guesser = Visitor::of(&server.url);
    let signed_in = guesser.send("POST", "/sign-in", &[("token", "admin")]);
    let copy = [(
        "cookie",
        signed_in.header("set-cookie").split(';').next().unwrap(),
    )];
    let read = || request("GET", &format!("{}/api/v1/reviews", server.url), &copy, "").0;
    assert_has(
        guesser.get("/").header("content-security-policy"),
        "default-src 'none'; script-src 'self'; style-src 'self'",
    );
    assert_eq!(
        [read(), guesser.post("/sign-out", &[]).status, read()],
        [200, 303, 401]
    );

    for _ in 0..10 {
        assert_eq!(
            guesser
                .send("POST", "/sign-in", &[("token", "guess")])
                .status,
            401
        );
    }
    assert_eq!(
        guesser
            .send("POST", "/sign-in", &[("token", "admin")])
            .status,
        429
    );
}
