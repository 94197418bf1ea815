//! `docs/recipes.md`. Each story runs the policy and the commands that the page shows.

use serde_json::json;
use weir_rules::Time;
use weir_tests::{POLICY_DELAY_MS, Reply, Weir};

const PAGE: &str = include_str!("../../../docs/recipes.md");

struct Recipe {
    text: &'static str,
    weir: Weir,
}

fn block(text: &'static str, language: &str) -> &'static str {
    let (_, rest) = text.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

impl Recipe {
    async fn start(title: &str) -> Self {
        let mut sections = PAGE.split("\n## ");
        let text = sections.find(|text| text.starts_with(title)).unwrap();
        let weir = Weir::with_policy(block(text, "yaml")).await;
        Self { text, weir }
    }

    async fn run(&self, route: &str) -> Reply {
        self.send(route, "").await
    }

    async fn run_on(&self, route: &str, admission: &Reply) -> Reply {
        self.send(route, admission["lease"].as_str().unwrap()).await
    }

    /// Sends the recipe's line `post ROUTE 'BODY' [-X PUT] [-H 'NAME: VALUE']`.
    async fn send(&self, route: &str, lease: &str) -> Reply {
        let mut lines = block(self.text, "sh").lines();
        let line = lines.find(|line| line.split(' ').nth(1).unwrap().trim_matches('\'') == route);
        let (_, rest) = line.unwrap().split_once(" '{").unwrap();
        let (body, options) = rest.split_once('\'').unwrap();
        let body = format!("{{{body}").replace("LEASE", lease);
        let method = options.strip_prefix(" -X ").unwrap_or("POST");
        let header = options
            .strip_prefix(" -H ")
            .and_then(|header| header.trim_matches('\'').split_once(": "));
        self.weir
            .call_with(method, route, header.as_slice(), &body)
            .await
    }

    async fn admits(&self, count: usize) {
        for _ in 0..count {
            self.run("acquire").await.expect(201);
        }
    }

    async fn adas_limit(&self) -> serde_json::Value {
        let reply = self.weir.post("check", json!({"entity": "ada"})).await;
        reply.expect(200)["limits"][0].clone()
    }
}

#[tokio::test(start_paused = true)]
async fn a_free_trial_ends_for_good() {
    let recipe = Recipe::start("Free trial").await;
    recipe.admits(100).await;
    recipe.weir.wait(400 * Time::DAY);
    let refusal = recipe.run("acquire").await.expect_problem(402, "used-up");
    assert_eq!(refusal.header("retry-after"), None);

    recipe.run("entity?id=ada").await.expect(200);
    recipe.weir.wait(POLICY_DELAY_MS);
    recipe.admits(3).await;

    recipe
        .weir
        .call("PUT", "entity?id=ada", "{}")
        .await
        .expect(200);
    recipe.weir.wait(POLICY_DELAY_MS);
    recipe.run("acquire").await.expect(402);
}

#[tokio::test(start_paused = true)]
async fn a_wallet_is_filled_once_for_a_payment_and_charged_in_dollars() {
    let recipe = Recipe::start("Prepaid wallet").await;
    recipe.run("acquire").await.expect_problem(402, "used-up");
    for _ in 0..2 {
        recipe.run("top-up").await.expect(200);
    }
    recipe.weir.wait(Time::SECOND);
    let admission = recipe.run("acquire").await.expect(201);
    assert_eq!(recipe.adas_limit().await["remaining"], 19.9575);
    recipe.run_on("settle", &admission).await.expect(200);
    recipe.weir.wait(400 * Time::DAY);
    assert_eq!(recipe.adas_limit().await["remaining"], 19.995);
}

#[tokio::test(start_paused = true)]
async fn a_pack_is_spent_after_the_allowance_and_carries_over() {
    let recipe = Recipe::start("Monthly plan with packs").await;
    recipe.run("top-up").await.expect(200);
    recipe.admits(1).await;
    for remaining in [300, 1300, 1300] {
        let limit = recipe.adas_limit().await;
        assert_eq!(limit["remaining"], remaining);
        assert_eq!(limit["credits"], 300);
        recipe.weir.wait(31 * Time::DAY);
    }
}

#[tokio::test(start_paused = true)]
async fn only_failed_logins_lock_and_the_lock_lasts_as_stated() {
    let recipe = Recipe::start("Login lockout").await;
    for _ in 0..10 {
        let login = recipe.run("acquire").await.expect(201);
        recipe.run_on("release", &login).await.expect(200);
    }
    recipe.admits(5).await;
    // The failures alone would now refuse for about five minutes more.
    recipe.weir.wait(10 * Time::MINUTE);
    for wait in ["900", "600", "300"] {
        let refusal = recipe.run("acquire").await.expect(429);
        assert_eq!(refusal.header("retry-after"), Some(wait));
        recipe.weir.wait(5 * Time::MINUTE);
    }
    recipe.admits(5).await;

    recipe.run("acquire").await.expect(429);
    recipe.run("reset").await.expect(200);
    recipe.weir.wait(Time::SECOND);
    recipe.admits(5).await;
}

#[tokio::test(start_paused = true)]
async fn a_renewed_stream_keeps_its_slot_and_crashed_ones_lose_theirs() {
    let recipe = Recipe::start("Streams a key").await;
    let mut stream = recipe.run("acquire").await.expect(201);
    recipe.admits(4).await;
    for _ in 0..2 {
        recipe.run("acquire").await.expect(429);
        recipe.weir.wait(Time::MINUTE);
        stream = recipe.run_on("renew", &stream).await.expect(200);
    }
    recipe.weir.wait(15 * Time::SECOND);
    recipe.admits(4).await;
    recipe.run("acquire").await.expect(429);

    recipe.run_on("settle", &stream).await.expect(200);
    recipe.weir.wait(Time::SECOND);
    recipe.admits(1).await;
    recipe.run("acquire").await.expect(429);
}

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_refuses_nobody_and_is_promoted_without_debt() {
    let recipe = Recipe::start("Trying a limit in shadow").await;
    for call in 1..=100 {
        let admission = recipe.run("acquire").await.expect(201);
        let tighter = &admission["limits"][1];
        assert_eq!(tighter["shadow"], true);
        assert_eq!(tighter["exceeded"], call > 20, "call {call}");
    }
    let enforced = block(recipe.text, "yaml").replace(", shadow: true", "");
    recipe.weir.policy(&enforced).await;
    // What 20 a minute has refilled while the policy arrived.
    recipe.admits((POLICY_DELAY_MS / 3000) as usize).await;
    recipe.run("acquire").await.expect(429);
}
