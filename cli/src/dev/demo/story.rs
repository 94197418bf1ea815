//! What the demo's customers do, hour by hour.
//!
//! A debug build takes milliseconds for a call, so one acquire carries all of a key's requests of an hour.

use std::ops::Range;

use serde_json::{Value, json};
use weir_api::Route;
use weir_rules::Time;

use super::gateway::Gateway;
use crate::exit::Failure;

const POLICY: &str = include_str!("policy.yaml");

pub const EXAMPLE: &str = r#"{"entity": "key:acme-prod", "resource": "chat", "consume": {"input_tokens": 1200, "output_tokens": 350}}"#;

const HOURS: i64 = 7 * 24;

/// How long ago the billing periods began. Whatever the date, no budget resets during the story or soon after.
pub const PERIOD_AGE: i64 = 10 * Time::DAY;

/// How busy each hour of the day is in UTC, as a percentage of the busiest.
const RHYTHM: [u64; 24] = [
    22, 17, 14, 12, 13, 18, 28, 42, 58, 72, 82, 86, 84, 92, 100, 97, 90, 78, 64, 53, 45, 38, 32, 26,
];

/// An organisation's id, name and plan, and its keys.
const CUSTOMERS: [(&str, &str, &str, &[&str]); 5] = [
    ("acme", "Acme Anvils", "team", &["prod", "staging"]),
    ("globex", "Globex Widgets", "team", &["support", "batch"]),
    ("initech", "Initech Reports", "prepaid", &["app"]),
    ("hooli", "Hooli Search", "free", &["web"]),
    ("umbrella", "Umbrella Rainwear", "free", &["demo"]),
];

/// Who chats, in which hours of the day, and how many requests at the busiest.
const REGULARS: [(&str, Range<i64>, u64); 5] = [
    ("key:acme-prod", 0..24, 380),
    ("key:acme-staging", 10..12, 60),
    ("key:globex-support", 8..17, 190),
    ("key:initech-app", 13..19, 170),
    ("trial:wonka-sweets", 9..10, 10),
];

/// How many hours ago Hooli left the free plan, and Umbrella's key leaked.
const UPGRADE: i64 = 70;
const LEAK: i64 = 29;

pub struct Story {
    gateway: Gateway,
    now: Time,
    random: fastrand::Rng,
}

impl Story {
    pub fn new(gateway: Gateway, now: Time) -> Self {
        Self {
            gateway,
            now,
            random: fastrand::Rng::with_seed(1),
        }
    }

    pub async fn play(mut self) -> Result<(), Failure> {
        self.gateway.clock.set(self.now - HOURS * Time::HOUR);
        self.open().await?;
        for hours_ago in (0..HOURS).rev() {
            let time = self.now - hours_ago * Time::HOUR - 2 * Time::MINUTE;
            self.gateway.clock.set(time);
            self.routine(time, hours_ago).await?;
            self.incidents(hours_ago).await?;
        }
        Ok(())
    }

    async fn open(&self) -> Result<(), Failure> {
        let before_shadow = POLICY.lines().filter(|line| !line.contains("shadow: true"));
        let first = Vec::from_iter(before_shadow).join("\n");
        self.gateway.call(Route::PutPolicy, "", first).await?;
        let period_start = (self.now - PERIOD_AGE).timestamp();
        let day: u8 = period_start.strftime("%d").to_string().parse()?;
        for (id, name, plan, keys) in CUSTOMERS {
            let org = format!("org:{id}");
            let metadata = json!({ "site": format!("{id}.example") });
            let record = json!({ "name": name, "plan": plan, "billing": { "day": day }, "metadata": metadata });
            self.write(Route::PutEntity, &org, record).await?;
            for key in keys {
                let key = format!("key:{id}-{key}");
                self.write(Route::PutEntity, &key, json!({ "parent": org }))
                    .await?;
            }
        }
        let budget = json!({ "unit": "usd", "capacity": 90, "reset": "billing", "alert_at": ["80%", "100%"] });
        let own_budget = json!({ "resources": { "chat": { "limits": { "budget": budget } } } });
        self.write(Route::PatchEntity, "org:globex", own_budget)
            .await?;
        self.fill_wallet(25).await
    }

    async fn routine(&mut self, time: Time, hours_ago: i64) -> Result<(), Failure> {
        let hour = time.millis() % Time::DAY / Time::HOUR;
        // 1970 began on a Thursday.
        let is_weekend = matches!(time.millis() / Time::DAY % 7, 2 | 3);
        let busy = RHYTHM[hour as usize] * if is_weekend { 60 } else { 100 };
        for (entity, hours, peak) in REGULARS {
            if hours.contains(&hour) {
                let requests = peak * busy * self.random.u64(85..=115) / 1_000_000;
                self.chat(entity, requests.max(1)).await?;
            }
        }
        match hour {
            11 | 15 => {
                let consume = json!({ "requests": self.random.u64(10..40) });
                let body =
                    json!({ "entity": "key:acme-prod", "resource": "images", "consume": consume });
                self.gateway.acquire(&body).await.map(drop)
            }
            9 | 14 | 19 if hours_ago >= UPGRADE => self.burst("key:hooli-web", 20, 3..12).await,
            9 | 14 | 19 => self.burst("key:hooli-web", 120, 0..1).await,
            _ => Ok(()),
        }
    }

    async fn incidents(&mut self, hours_ago: i64) -> Result<(), Failure> {
        match hours_ago {
            100 => self.gateway.call(Route::PutPolicy, "", POLICY).await,
            UPGRADE => {
                let plan = json!({ "plan": "team" });
                self.write(Route::PatchEntity, "org:hooli", plan).await
            }
            52 | 20 => self.burst("trial:stark-gadgets", 10, 4..9).await,
            45 => self.open_sessions(5).await,
            30 | 31 => self.burst("key:umbrella-demo", 20, 20..30).await,
            LEAK => {
                let reason = "The key was found in a public repository";
                let block = json!({ "entity": "key:umbrella-demo", "reason": reason });
                self.gateway.call(Route::Block, "", block).await
            }
            18 => self.fill_wallet(50).await,
            0..8 => self.run_away().await,
            _ => Ok(()),
        }
    }

    /// Globex's batch job underestimates its answers, and so takes the budget into debt.
    async fn run_away(&mut self) -> Result<(), Failure> {
        let entity = "key:globex-batch";
        let estimate = json!({ "requests": 250, "input_tokens": 1000 });
        let body = json!({ "entity": entity, "resource": "chat", "consume": estimate });
        let Some(lease) = self.gateway.acquire(&body).await? else {
            return self.burst(entity, 1, 8..16).await;
        };
        let input_tokens = self.random.u64(1_100_000..1_400_000);
        let output_tokens = self.random.u64(280_000..340_000);
        let consumed = json!({ "input_tokens": input_tokens, "output_tokens": output_tokens });
        let settlement = json!({ "lease": lease, "consumed": consumed });
        self.gateway.call(Route::Settle, "", settlement).await
    }

    async fn open_sessions(&self, count: usize) -> Result<(), Failure> {
        let body = json!({ "entity": "key:acme-prod", "resource": "realtime" });
        let mut leases = vec![];
        for _ in 0..count {
            leases.extend(self.gateway.acquire(&body).await?);
        }
        for lease in leases {
            let settlement = json!({ "lease": lease });
            self.gateway.call(Route::Settle, "", settlement).await?;
        }
        Ok(())
    }

    /// So many requests together, and then some more, one by one.
    async fn burst(&mut self, entity: &str, first: u64, more: Range<u64>) -> Result<(), Failure> {
        self.chat(entity, first).await?;
        for _ in 0..self.random.u64(more) {
            self.chat(entity, 1).await?;
        }
        Ok(())
    }

    async fn chat(&mut self, entity: &str, requests: u64) -> Result<(), Failure> {
        let consume = json!({
            "requests": requests,
            "input_tokens": self.random.u64(requests * 1000..requests * 1400),
            "output_tokens": self.random.u64(requests * 300..requests * 400),
        });
        let body = json!({ "entity": entity, "resource": "chat", "consume": consume });
        self.gateway.acquire(&body).await.map(drop)
    }

    async fn fill_wallet(&self, usd: u64) -> Result<(), Failure> {
        let top_up = json!({
            "entity": "org:initech", "resource": "chat", "limit": "wallet", "amount": usd, "expires": "never",
        });
        self.gateway.call(Route::TopUp, "", top_up).await
    }

    async fn write(&self, route: Route, id: &str, record: Value) -> Result<(), Failure> {
        let query = serde_urlencoded::to_string([("id", id)])?;
        self.gateway.call(route, &query, record).await
    }
}
