//! A copy answers as its source does, and goes on as it would have.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};
use weir_local::store_with;
use weir_tests::{Fault, POLICY_DELAY_MS, Weir};

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_copy_is_the_same_even_if_its_import_is_killed_and_its_stream_repeats() {
    for seed in 0..3 {
        let source = source(seed, 40).await;
        source.stream().await;
        let target = beside(&source).await;
        let (file, exported) = export(&source, "default").await.unwrap();
        assert_eq!((exported.estimated, exported.tally.alerts), (0, 3));
        for kill_after in [5, 30].into_iter().take(seed as usize) {
            let mut writes = 0;
            target.wire.fail_when(move |call| {
                writes += usize::from(call.is_write());
                match writes {
                    2 => Some(Fault::LostReply),
                    3 => Some(Fault::Throttled),
                    _ => (writes > kill_after).then_some(Fault::Denied),
                }
            });
            import(&target, &file).await.unwrap_err();
            target.wire.mend();
            target.stream().await;
        }
        import(&target, &file).await.unwrap();
        let lines = [target.stream().await, target.redeliver(7).await].concat();
        let printed = json!(lines).to_string();
        assert!(
            !printed.contains("Consumed") && !printed.contains("Alerts"),
            "{printed}"
        );
        assert_same(&source, &target).await;
        assert_eq!(
            read(&target, "copy", "audit").await["items"][0]["action"],
            "import"
        );
        assert_eq!(
            target.get("/namespaces").await.json["items"]
                .as_array()
                .unwrap()
                .len(),
            1
        );

        // A sharded bucket that is across a threshold finds it again at every charge.
        for (weir, namespace) in [(&source, "default"), (&target, "copy")] {
            for entity in ["acme", "äda"] {
                let request = json!({"entity": entity, "resource": "mail"});
                weir.post(&format!("/v1/{namespace}/acquire"), request)
                    .await
                    .expect(201);
            }
            weir.stream().await;
        }
        import(&target, &file).await.unwrap();
        assert_eq!(
            totals(&source, "default").await,
            totals(&target, "copy").await
        );
        assert_eq!(
            alerts(&source, "default").await,
            alerts(&target, "copy").await
        );
        assert_eq!(
            balances(&source, "default").await[10],
            balances(&target, "copy").await[10]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn usage_that_the_stream_still_owes_is_in_the_copy_once() {
    for has_streamed in [false, true] {
        let source = source(7, 20).await;
        if has_streamed {
            source.stream().await;
        }
        traffic(&source, "default", 8, 20).await;
        let (file, exported) = export(&source, "default").await.unwrap();
        assert!(exported.estimated > 0);
        let target = beside(&source).await;
        import(&target, &file).await.unwrap();
        source.stream().await;
        target.stream().await;
        assert_eq!(
            totals(&source, "default").await,
            totals(&target, "copy").await
        );
    }
}

/// The scan gives the items that `is_stale` picks as they were before some traffic, top-ups and an edit.
#[tokio::test(start_paused = true)]
async fn a_scan_that_mixes_two_moments_gives_the_later_one() {
    let pickers: [fn(&str) -> bool; 4] = [
        |pk| pk.starts_with("usage#"),
        |pk| pk.starts_with("bucket#") && pk.matches('\x1f').count() == 2,
        |pk| pk.starts_with("bucket#") && pk.matches('\x1f').count() == 3,
        |pk| pk.starts_with("entity#") || pk.starts_with("audit#"),
    ];
    for is_stale in pickers {
        let source = std::sync::Arc::new(source(3, 25).await);
        source.stream().await;
        let (weir, is_first) = (source.clone(), AtomicBool::new(true));
        let (scanning, mut scans) = tokio::sync::mpsc::channel(1);
        let store = store_with(move |operation, body| {
            let mixes = operation == "Scan" && is_first.swap(false, Relaxed);
            let (weir, scanning) = (weir.clone(), scanning.clone());
            async move {
                let (status, before) = weir.engine.call(&operation, &body);
                if !mixes {
                    return Ok((status, before));
                }
                let (done, waiting) = tokio::sync::oneshot::channel::<()>();
                scanning.send(done).await.unwrap();
                waiting.await.unwrap();
                let picked = |page: &str, wanted| {
                    let page: Value = serde_json::from_str(page).unwrap();
                    let mut items = page["Items"].as_array().unwrap().clone();
                    items.retain(|item| is_stale(item["pk"]["S"].as_str().unwrap()) == wanted);
                    items
                };
                let after = weir.engine.call(&operation, &body).1;
                Ok((
                    200,
                    json!({"Items": ([picked(&before, true), picked(&after, false)].concat())})
                        .to_string(),
                ))
            }
        });
        let meanwhile = async {
            let done = scans.recv().await.unwrap();
            source.wait(20 * 60_000);
            for entity in ["acme", "äda"] {
                let request = json!({"entity": entity, "resource": "mail"});
                source.post("acquire", request).await.expect(201);
                let credit =
                    json!({"entity": entity, "resource": "mail", "limit": "monthly", "amount": 7});
                source.post("top-up", credit).await.expect(200);
            }
            source
                .call("PUT", "entity?id=key-2", r#"{"parent": "acme"}"#)
                .await
                .expect(200);
            source
                .post("unblock", json!({"entity": "eve"}))
                .await
                .expect(200);
            source.stream().await;
            done.send(()).unwrap();
        };
        let (mut file, namespace) = (vec![], "default".parse().unwrap());
        let exporting =
            weir_archive::export(&store, &*source.clock, &namespace, &mut file, |_, _| {});
        assert_eq!(tokio::join!(exporting, meanwhile).0.unwrap().estimated, 0);
        let target = beside(&source).await;
        import(&target, &file).await.unwrap();
        target.stream().await;
        assert_same(&source, &target).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_tables_of_earlier_releases_are_copied() {
    for dump in [
        include_str!("../../../stored/format-1.jsonl"),
        include_str!("../../../stored/format-2.jsonl"),
    ] {
        let (source, target) = (Weir::new().await, Weir::new().await);
        for item in dump.lines().skip(1) {
            let request = format!(
                r#"{{"TableName": "{}", "Item": {item}}}"#,
                weir_local::TABLE
            );
            assert_eq!(source.engine.call("PutItem", request.as_bytes()).0, 200);
        }
        source.wait(6 * POLICY_DELAY_MS);
        target.clock.set(source.now());
        let (file, _) = export(&source, "default").await.unwrap();
        let text = String::from_utf8_lossy(&file);
        assert!(!text.contains("secret") && !text.contains("marker"));
        import(&target, &file).await.unwrap();
        target.stream().await;
        for route in [
            "policy",
            "entities?parent=acme",
            "blocks",
            "balances?entity=key-1",
            "usage?window=hour",
        ] {
            assert_eq!(
                read(&source, "default", route).await,
                read(&target, "copy", route).await,
                "{route}"
            );
        }
    }
}
