//! The calls that `docs/recipes.md` shows. What its policies do is tested by the scenarios in `examples/recipes`.

use weir_tests::Weir;

const PAGE: &str = include_str!("../../../docs/recipes.md");

fn block(text: &'static str, language: &str) -> &'static str {
    let (_, rest) = text.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[tokio::test(start_paused = true)]
async fn each_recipes_calls_succeed_in_the_order_shown() {
    let recipes = Vec::from_iter(PAGE.split("\n## ").skip(1));
    assert!(!recipes.is_empty());
    for recipe in recipes {
        let weir = Weir::with_policy(block(recipe, "yaml")).await;
        let mut lease = String::new();
        // Each is `post ROUTE 'BODY' [-X PUT] [-H 'NAME: VALUE']`.
        for line in block(recipe, "sh").lines() {
            let route = line.split(' ').nth(1).unwrap().trim_matches('\'');
            let (_, rest) = line.split_once(" '{").unwrap();
            let (body, options) = rest.split_once('\'').unwrap();
            let body = format!("{{{body}").replace("LEASE", &lease);
            let method = options.strip_prefix(" -X ").unwrap_or("POST");
            let header = options
                .strip_prefix(" -H ")
                .and_then(|header| header.trim_matches('\'').split_once(": "));
            let reply = weir.call_with(method, route, header.as_slice(), &body);
            let reply = reply
                .await
                .expect(if route == "acquire" { 201 } else { 200 });
            if let Some(token) = reply["lease"].as_str() {
                lease = token.into();
            }
        }
    }
}
