//! What a user's `tracing` subscriber sees.

use std::sync::{Arc, Mutex};

use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Instrument, Subscriber, field::Field, subscriber::NoSubscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use weir::{Limiter, Request};
use weir_local::{Endpoint, Engine, TABLE};

/// Each of Weir's spans as a line: its outermost ancestor, its name and its fields.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if span.metadata().target().starts_with("weir") {
            let root = context.span_scope(id).unwrap().last().unwrap();
            let mut line = format!("{} > {}", root.name(), span.metadata().name());
            span.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
                line += &format!(" {field}={value:?}");
            });
            self.0.lock().unwrap().push(line);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_to_the_table_has_a_span_under_the_callers_with_nothing_of_the_request() {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    let expected = Lines::default();
    let calls = expected.clone();
    let endpoint = Endpoint::handled_by(move |operation, body| {
        calls.0.lock().unwrap().push(format!(
            r#"checkout > dynamodb db.system.name="aws.dynamodb" db.operation.name="{operation}""#
        ));
        std::future::ready(Ok(engine.call(&operation, &body)))
    });
    let limiter = Limiter::new(&endpoint.client(), TABLE).unwrap();

    // With only one subscriber, tracing lets whichever thread first meets a span turn it off for all.
    let _second = Dispatch::new(NoSubscriber::new());
    let seen = Lines::default();
    let _guard =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(seen.clone()));
    let work = async {
        let decision = limiter.acquire(&Request::new("ada", "chat")).await.unwrap();
        limiter.release(decision.lease().unwrap()).await.unwrap();
    };
    work.instrument(tracing::info_span!("checkout")).await;

    let sorted = |lines: Lines| {
        let mut lines = lines.0.lock().unwrap().clone();
        lines.sort();
        lines
    };
    let seen = sorted(seen);
    assert!(seen.iter().any(|line| line.contains("TransactWriteItems")));
    assert_eq!(seen, sorted(expected));
}
