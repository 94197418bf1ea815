//! Who may call what.

use weir_api::{Grant, Route};
use weir_server::Tokens;
use weir_tests::Weir;

use super::support::{ACQUIRE, ADA, Server};

const PADDING: &str = "-0123456789abcdef0123456789abcdef";

/// Each token's secret is its label and the padding.
fn with_tokens(weir: &Weir) -> Server {
    let text = format!(
        "\u{feff}# A comment, with a comma\r\n\
         gateway decide gateway{PADDING} # another\r\n\n\
         grafana\tread grafana{PADDING}, ops admin ops{PADDING},\n\
         shop-ops admin:shop shop-ops{PADDING}"
    );
    Server::start(weir, Some(&text))
}

fn bearer(label: &str) -> String {
    format!("Authorization: Bearer {label}{PADDING}\r\n")
}

fn target(route: Route, namespace: &str) -> String {
    format!("{} {}", route.method(), route.path_in(namespace))
}

fn iam_routes() -> impl Iterator<Item = Route> {
    let routes = Route::ALL.iter().copied();
    routes.filter(|route| route.grants() != [Grant::EndUser])
}

#[tokio::test(start_paused = true)]
async fn each_grant_reaches_exactly_its_routes() {
    let weir = Weir::new().await;
    let server = with_tokens(&weir);
    let metrics = ("GET /metrics".to_owned(), &[Grant::Read, Grant::Admin][..]);
    let routes = iam_routes().map(|route| (target(route, "shop"), route.grants()));
    for (target, grants) in routes.chain([metrics]) {
        for (label, reaches) in [
            ("gateway", grants.contains(&Grant::Decide)),
            ("grafana", grants.contains(&Grant::Read)),
            ("ops", true),
            ("shop-ops", target.contains("/v1/shop/")),
        ] {
            let status = server.call(&target, &bearer(label), "").await.status();
            assert_ne!(status, 401);
            assert_eq!(status != 403, reaches, "{label}, {target}: {status}");
        }
    }
    for namespace in ["default", "shop-eu", "sho", "Shop", "sho%70"] {
        let target = target(Route::GetPolicy, namespace);
        let reply = server.ask(&target, &bearer("shop-ops"), "").await;
        reply.expect_problem(403, "forbidden");
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_known_token_nothing_reaches_the_table_and_nothing_is_echoed() {
    let weir = Weir::new().await;
    let server = with_tokens(&weir);
    let wrong = [
        String::new(),
        bearer("stranger"),
        bearer("OPS"),
        bearer("ops").replace("f\r", "\r"),
        bearer("ops").replace('\r', "0\r"),
        bearer("ops").replace("Bearer", "Basic"),
        bearer("ops").repeat(2),
        "Authorization: Bearer\r\n".into(),
        "Authorization: Bearer é\r\n".into(),
    ];
    let targets = iam_routes().map(|route| target(route, "default"));
    for target in targets.chain(["GET /metrics".into()]) {
        for headers in &wrong {
            let response = server.call(&target, headers, ADA).await;
            assert_eq!(response.status(), 401, "{target} with {headers}");
            assert_eq!(
                response.headers()["www-authenticate"],
                "Bearer realm=\"weir\""
            );
            assert!(!response.body().contains("0123"), "{response:?}");
        }
    }
    assert!(weir.wire.take_calls().is_empty());

    let from_afar = bearer("gateway").replace("Bearer", "bearer ") + "Host: weir.internal\r\n";
    server.ask(ACQUIRE, &from_afar, ADA).await.expect(201);
}

#[tokio::test(start_paused = true)]
async fn the_audit_names_the_label() {
    let weir = Weir::new().await;
    let server = with_tokens(&weir);
    let blocked = server
        .ask("POST /v1/default/block", &bearer("ops"), ADA)
        .await;
    blocked.expect(200);
    assert_eq!(
        weir.get("audit").await["items"][0]["principal"],
        "token:ops"
    );
    let refused = server.ask(ACQUIRE, &bearer("gateway"), ADA).await;
    refused.expect_problem(403, "disabled");
}

#[tokio::test(start_paused = true)]
async fn there_are_no_controls_and_no_end_users_routes() {
    let weir = Weir::new().await;
    for server in [Server::open(&weir), with_tokens(&weir)] {
        for path in [
            "/_dev/clock",
            "/_dev/stream",
            "/v1/default/me/acquire",
            "/v1/default/me/check",
        ] {
            for headers in [String::new(), bearer("ops")] {
                let reply = server.ask(&format!("POST {path}"), &headers, "{}").await;
                reply.expect_problem(404, "not-found");
            }
        }
    }
    assert!(weir.wire.take_calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn without_tokens_web_pages_are_refused() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    for headers in [
        "Host: rebound.invalid\r\n",
        "Host: localhost\r\nOrigin: http://page.invalid\r\n",
        "Sec-Fetch-Site: cross-site\r\n",
    ] {
        for target in [ACQUIRE, "GET /metrics"] {
            let reply = server.ask(target, headers, ADA).await;
            reply.expect_problem(403, "foreign-origin");
        }
    }
    assert!(weir.wire.take_calls().is_empty());
    server
        .ask(ACQUIRE, "Host: localhost:8080\r\n", ADA)
        .await
        .expect(201);
}

#[test]
fn a_mistake_in_the_tokens_is_placed_but_not_quoted() {
    for (text, said) in [
        ("", "no token"),
        ("# a admin SECRET", "no token"),
        ("SECRET", "token 1, on line 1: write it as"),
        ("a admin SECRET shop", "write it as"),
        ("SECRET admin SECRET", "a label has"),
        ("a\u{1b} admin SECRET", "a label has"),
        ("a SECRET SECRET", "its grant"),
        ("a admin: SECRET", "namespace"),
        ("a admin:SECRET! SECRET", "namespace"),
        ("a admin 0123", "at least 32"),
        ("a admin SECRETé", "at least 32"),
        (
            "a read SECRET\n\nb admin SECRET",
            "token 2, on line 3: an earlier",
        ),
    ] {
        let error = Tokens::parse(&text.replace("SECRET", PADDING))
            .err()
            .unwrap();
        assert!(
            error.contains(said) && !error.contains("0123"),
            "{text}: {error}"
        );
    }
    assert!(Tokens::parse(&format!("a admin old{PADDING}, a admin new{PADDING}")).is_ok());
}
