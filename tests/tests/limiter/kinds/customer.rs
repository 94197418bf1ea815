//! Customer `u` on resource `api`, held to one limit, `l`, wherever that may be set.

use std::cell::Cell;

use serde_json::{Value, json};
use weir_tests::{Reply, Weir};

/// Long enough for every instance to see what another gave back.
pub const SEEN: i64 = 1100;

#[derive(Clone, Copy, Debug)]
pub enum Holder {
    Itself,
    Parent,
    SharedBudget,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub holder: Holder,
    pub shards: u8,
    /// Each acquire has an `Idempotency-Key`.
    pub keyed: bool,
}

pub const LAYOUTS: [Layout; 4] = [
    Layout {
        holder: Holder::Itself,
        shards: 1,
        keyed: false,
    },
    Layout {
        holder: Holder::Itself,
        shards: 4,
        keyed: false,
    },
    Layout {
        holder: Holder::Parent,
        shards: 4,
        keyed: true,
    },
    Layout {
        holder: Holder::SharedBudget,
        shards: 3,
        keyed: false,
    },
];

impl Layout {
    /// `limits` are the holder's, beside one that never refuses.
    fn policy(self, limits: &str) -> String {
        let wide = "wide: {rate: 100000/s}";
        let rest = match self.holder {
            Holder::Itself => format!("resources: {{api: {{limits: {{{limits}}}}}}}"),
            Holder::Parent => {
                format!("entities: {{org: {{limits: {{{limits}}}}}, u: {{parent: org}}}}")
            }
            Holder::SharedBudget => format!(
                "resources: {{api: {{counts_toward: [pool]}}, pool: {{limits: {{{limits}}}}}}}"
            ),
        };
        format!("{{shards: {}, limits: {{{wide}}}, {rest}}}", self.shards)
    }

    /// The entity and the resource of the bucket that has the limit.
    fn bucket(self) -> Value {
        match self.holder {
            Holder::Itself => json!({"entity": "u", "resource": "api"}),
            Holder::Parent => json!({"entity": "org", "resource": "api"}),
            Holder::SharedBudget => json!({"entity": "u", "resource": "pool"}),
        }
    }
}

pub struct Customer {
    pub weir: Weir,
    pub layout: Layout,
    acquires: Cell<u32>,
}

impl Customer {
    pub async fn new(layout: Layout, limit: &str) -> Self {
        // A failing test shows what it printed.
        println!("{layout:?}");
        Self {
            weir: Weir::with_policy(&layout.policy(&format!("l: {{{limit}}}"))).await,
            layout,
            acquires: Cell::new(0),
        }
    }

    /// Changes the limit. That takes 11 s.
    pub async fn limit(&self, limit: &str) {
        self.limits(&format!("l: {{{limit}}}")).await;
    }

    pub async fn limits(&self, limits: &str) {
        self.weir.policy(&self.layout.policy(limits)).await;
    }

    pub async fn shards(&mut self, shards: u8, limit: &str) {
        self.layout.shards = shards;
        self.limit(limit).await;
    }

    pub fn wait(&self, millis: i64) {
        self.weir.wait(millis);
    }

    pub async fn ask(&self, route: &str, requests: i64) -> Reply {
        self.acquires.set(self.acquires.get() + 1);
        let key = self.acquires.get().to_string();
        let keyed = self.layout.keyed && route != "check";
        let headers = Vec::from_iter(keyed.then_some(("idempotency-key", &*key)));
        let body = json!({"entity": "u", "resource": "api", "consume": {"requests": requests}});
        self.weir
            .call_with("POST", route, &headers, &body.to_string())
            .await
    }

    pub async fn take(&self, requests: i64) -> Reply {
        self.ask("acquire", requests).await
    }

    pub async fn lease(&self, requests: i64) -> Value {
        self.take(requests).await.expect(201)["lease"].clone()
    }

    /// How many of so many requests are admitted, one after another, once every instance is up to date.
    pub async fn admitted(&self, tries: usize) -> usize {
        self.wait(SEEN);
        let mut admitted = 0;
        for _ in 0..tries {
            let reply = self.take(1).await;
            assert!(matches!(reply.status, 201 | 402 | 429), "{}", reply.json);
            admitted += usize::from(reply.status == 201);
        }
        admitted
    }

    /// `route` is `settle`, `release` or `renew`.
    pub async fn send(&self, route: &str, lease: &Value) -> Reply {
        self.weir.post(route, json!({"lease": lease})).await
    }

    pub async fn renew(&self, lease: &Value) -> Value {
        self.send("renew", lease).await.expect(200)["lease"].clone()
    }

    pub async fn settle(&self, lease: &Value, requests: i64) {
        let body = json!({"lease": lease, "consumed": {"requests": requests}});
        self.weir.post("settle", body).await.expect(200);
    }

    pub fn top_up_body(&self, amount: i64, expires: &str) -> Value {
        let mut body = self.layout.bucket();
        body["limit"] = "l".into();
        body["amount"] = amount.into();
        body["expires"] = expires.into();
        body
    }

    pub async fn top_up(&self, amount: i64, expires: &str) -> Reply {
        self.weir
            .post("top-up", self.top_up_body(amount, expires))
            .await
    }

    pub async fn credit(&self, amount: i64, expires: &str) {
        self.top_up(amount, expires).await.expect(200);
        self.wait(SEEN);
    }

    pub async fn reset(&self) {
        self.weir
            .post("reset", self.layout.bucket())
            .await
            .expect(200);
        self.wait(SEEN);
    }

    /// The limit, as `/check` shows it.
    pub async fn shown(&self) -> Value {
        limit_in(&self.ask("check", 0).await.expect(200))
    }

    pub async fn left(&self) -> i64 {
        self.shown().await["remaining"].as_i64().unwrap()
    }

    /// What is left, and how much of that is credit.
    pub async fn balance(&self) -> [i64; 2] {
        let shown = self.shown().await;
        ["remaining", "credits"].map(|field| shown[field].as_i64().unwrap_or(0))
    }
}

pub fn limit_in(reply: &Reply) -> Value {
    let mut limits = reply["limits"].as_array().unwrap().iter();
    limits.find(|limit| limit["name"] == "l").unwrap().clone()
}

/// The wait that a 429 gives.
#[track_caller]
pub fn wait_of(reply: Reply) -> i64 {
    reply.expect(429)["retry_after_ms"].as_i64().unwrap()
}
