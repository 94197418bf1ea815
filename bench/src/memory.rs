//! Whether a limiter's memory stays flat however many entities pass through it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use weir_control::{Apply, Control};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_local::{Engine, store_with};
use weir_rules::{Namespace, Request};

use crate::{error::BoxError, process::peak_megabytes, workloads::WITHIN};

/// A table that kept a million buckets would be most of this process's memory. So the engine answers for the first
/// entity, and every later new key gets those same replies.
pub async fn run(entities: u64) -> Result<(), BoxError> {
    let engine = Engine::memory();
    let namespace = Namespace::default();
    let limiter = |store| {
        Arc::new(Limiter::new(
            store,
            Arc::new(SystemClock),
            Settings::default(),
        ))
    };
    let store = engine.store().await?;
    // With one entity in the namespace, every new key's record is looked for, and cached too.
    let document =
        weir_document::read(format!("{WITHIN}\nentities: {{ someone: {{}} }}").as_bytes())?;
    Control::new(store.clone(), limiter(store))
        .apply(&namespace, document, Apply::default())
        .await?;

    let first_replies = Mutex::new(HashMap::<String, OnceLock<(u16, String)>>::new());
    let limiter = limiter(store_with(move |operation, body| {
        let answer = || engine.call(&operation, &body);
        let mut first_replies = first_replies.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = match std::str::from_utf8(&body).is_ok_and(|body| body.contains("bucket#")) {
            true => first_replies
                .entry(operation.clone())
                .or_default()
                .get_or_init(answer)
                .clone(),
            false => answer(),
        };
        std::future::ready(Ok(reply))
    }));
    for count in 1..=entities {
        let request = Request::new(
            format!("customer-{count:028}").parse()?,
            "chat".parse()?,
            Default::default(),
        );
        if !limiter.acquire(&namespace, &[request]).await?.allowed {
            return Err(format!("entity {count} was refused").into());
        }
        if count == 1 || count % (entities / 10).max(1) == 0 {
            println!("{count:>9} entities: {:.1} MB at most", peak_megabytes()?);
        }
    }
    Ok(())
}
