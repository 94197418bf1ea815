//! An aggregator on the embedded engine, whose calls can be counted and whose writes can fail.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lambda_events::dynamodb::{Event, EventRecord};
use serde_json::{Value, json};
use tokio::time::Instant;
use weir_aggregation::{Aggregator, Delivery, usage};
use weir_api::{UsagePage, UsageQuery, UsageRow, UsageWindow};
use weir_limiter::{Clock, Error, Limiter, Settings};
use weir_local::{Engine, ManualClock, TABLE, store_with};
use weir_rules::{Namespace, Time};
use weir_store::{Seek, UsageList};
use weir_tests::logged;

use super::history::History;
use super::parse::parse;

pub const START: &str = "2027-03-01T10:00:00Z";

#[derive(Clone, Copy)]
pub enum Fault {
    Fail,
    LoseReply,
    Deny,
    Hang,
    Invalid,
}

/// The calls that reached the table, and what the next writes meet.
#[derive(Default)]
pub struct Wire {
    pub calls: Vec<(String, Value)>,
    pub faults: Vec<Option<Fault>>,
}

/// What the aggregator made of a batch.
pub struct Processed {
    /// The sequence numbers to deliver again.
    pub failures: Vec<usize>,
    pub lines: Vec<Value>,
}

impl Processed {
    /// The records that the log lines hold.
    pub fn logged_records(&self) -> Value {
        self.lines
            .iter()
            .filter_map(|line| line.get("record").cloned())
            .collect()
    }
}

pub struct Rig {
    pub engine: Engine,
    pub wire: Arc<Mutex<Wire>>,
    pub clock: Arc<ManualClock>,
    pub limiter: Arc<Limiter>,
    pub aggregator: Aggregator,
}

impl Rig {
    pub async fn new() -> Self {
        let engine = Engine::memory();
        let wire = Arc::new(Mutex::new(Wire::default()));
        engine.store().await.unwrap();
        let table = engine.clone();
        let tap = wire.clone();
        let store = store_with(move |operation, body| {
            let mut wire = tap.lock().unwrap();
            let fault = if operation == "UpdateItem" {
                wire.faults.pop().flatten()
            } else {
                None
            };
            let reply = matches!(fault, None | Some(Fault::LoseReply))
                .then(|| table.call(&operation, &body));
            wire.calls
                .push((operation, serde_json::from_slice(&body).unwrap()));
            async move {
                Ok(match fault {
                    None => reply.unwrap(),
                    Some(Fault::Hang) => std::future::pending().await,
                    Some(Fault::Deny) => {
                        (400, json!({"__type": "AccessDeniedException"}).to_string())
                    }
                    Some(Fault::Invalid) => {
                        (400, json!({"__type": "ValidationException"}).to_string())
                    }
                    Some(_) => (500, json!({"__type": "InternalServerError"}).to_string()),
                })
            }
        });
        let mut settings = Settings::default();
        settings
            .default_policy
            .scope
            .resources
            .insert(parse("chat"), Default::default());
        let clock = Arc::new(ManualClock::new(parse(START)));
        let limiter = Arc::new(Limiter::new(store, clock.clone(), settings));
        Self {
            engine,
            wire,
            clock,
            aggregator: Aggregator::new(limiter.clone(), "prod".into()),
            limiter,
        }
    }

    /// As when Lambda starts another environment.
    pub fn restart(&mut self) {
        self.aggregator = Aggregator::new(self.limiter.clone(), "prod".into());
    }

    /// Whether a query of all time would find the stream behind.
    pub async fn is_behind(&self) -> bool {
        let store = self.limiter.store();
        let mut is_behind = false;
        for list in UsageList::covering(&Namespace::default(), None) {
            let listed = store
                .list_usage(&list, (Time::default(), Seek::Start), Time::END - 1, 1000)
                .await
                .unwrap();
            let days = store
                .read_usage(&listed.snapshots, Time::default()..Time::END)
                .await
                .unwrap();
            is_behind |= days.iter().any(|day| day.is_behind);
        }
        is_behind
    }

    pub async fn deliver(&self, records: &[EventRecord]) -> Processed {
        self.process(event(records)).await
    }

    pub async fn process(&self, delivery: impl Into<Delivery>) -> Processed {
        self.process_within(delivery, Duration::from_secs(900))
            .await
    }

    pub async fn process_within(&self, delivery: impl Into<Delivery>, time: Duration) -> Processed {
        let deadline = Instant::now() + time;
        let (report, lines) = logged(self.aggregator.process_until(delivery, deadline)).await;
        let failures = report
            .response
            .batch_item_failures
            .iter()
            .map(|failure| parse(failure.item_identifier.as_ref().unwrap()))
            .collect();
        Processed { failures, lines }
    }

    pub async fn page(&self, query: &UsageQuery) -> Result<UsagePage, Error> {
        usage(
            self.limiter.store(),
            &Namespace::default(),
            query,
            self.clock.now(),
        )
        .await
    }

    pub async fn rows(&self, mut query: UsageQuery) -> Vec<UsageRow> {
        let mut rows = vec![];
        loop {
            let page = self.page(&query).await.unwrap();
            assert!(page.items.len() <= query.limit.unwrap_or(1000));
            rows.extend(page.items);
            query.cursor = page.next;
            if query.cursor.is_none() {
                return rows;
            }
        }
    }

    pub fn put(&self, item: &Value) {
        let put = json!({"TableName": TABLE, "Item": item}).to_string();
        assert_eq!(self.engine.call("PutItem", put.as_bytes()).0, 200);
    }

    /// Puts the bucket items in the table, as the history has left them.
    pub fn store_buckets(&self, history: &History) {
        history.images.values().for_each(|item| self.put(item));
    }

    pub async fn assert_matches(&self, history: &History, query: UsageQuery) {
        self.store_buckets(history);
        assert_eq!(
            self.rows(query.clone()).await,
            history.rows(&query),
            "{query:?}"
        );
    }

    /// The bodies of one operation's calls since the last look.
    pub fn take_calls(&self, operation: &str) -> Vec<Value> {
        let calls = std::mem::take(&mut self.wire.lock().unwrap().calls);
        calls
            .into_iter()
            .filter(|(name, _)| name == operation)
            .map(|(_, body)| body)
            .collect()
    }
}

pub fn all_time(window: UsageWindow) -> UsageQuery {
    UsageQuery {
        window,
        from: Some(Time::default()),
        to: Some(Time::END),
        ..UsageQuery::default()
    }
}

pub fn event(records: &[EventRecord]) -> Event {
    let mut event = Event::default();
    event.records = records.to_vec();
    event
}
