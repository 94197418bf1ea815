//! What DynamoDB documents and the embedded engine does not show.

use std::io::Read as _;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aws_sdk_dynamodb::config::{Builder, Credentials, Region};
use serde_json::{Map, Value, json};
use weir_local::{Engine, store_with};
use weir_rules::{BucketId, Closing, Namespace, Time};
use weir_store::{Action, BucketItemId, Paging, Read, Store, StoreError, Write};
use weir_tests::{Setup, Weir};

use crate::table::check_sizes;

fn item_of(entity: &str) -> BucketItemId {
    let entity = entity.parse().unwrap();
    let resource = "default".parse().unwrap();
    BucketItemId {
        bucket: BucketId {
            namespace: Namespace::default(),
            entity,
            resource,
        },
        shard: None,
    }
}

async fn write(store: &Store) -> StoreError {
    let action = Action::Close {
        generation: Default::default(),
        closing: Closing::default(),
    };
    let write = Write {
        item: item_of("ada"),
        action,
        counts: Default::default(),
        at: Time::default(),
        id: 1,
    };
    store.write(&write).await.unwrap_err()
}

fn answering(status: u16, body: Value) -> Store {
    store_with(move |_, _| std::future::ready(Ok((status, body.to_string()))))
}

#[tokio::test(start_paused = true)]
async fn each_throttling_exception_is_known_and_only_one_reason_means_a_hot_key() {
    for (kind, field) in [
        (
            "ProvisionedThroughputExceededException",
            "ThrottlingReasons",
        ),
        ("RequestLimitExceeded", "ThrottlingReasons"),
        ("ThrottlingException", "throttlingReasons"),
    ] {
        for (reason, hot_key) in [
            ("TableWriteKeyRangeThroughputExceeded", true),
            ("IndexWriteKeyRangeThroughputExceeded", false),
            ("TableWriteAccountLimitExceeded", false),
        ] {
            let body = json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{kind}"), field: [{"reason": reason}]});
            assert_eq!(
                write(&answering(400, body)).await,
                StoreError::Throttled { hot_key }
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttle_or_conflict_inside_a_cancelled_transaction_never_admits() {
    use weir_limiter::{AcquireOptions, Error, Limiter};
    let weir = Weir::with_policy("{on_unavailable: allow, limits: {r: {rate: 9/day}}}").await;
    weir.post("acquire", json!({"entity": "ada"}))
        .await
        .expect(201);
    for code in [
        "ThrottlingError",
        "ProvisionedThroughputExceeded",
        "TransactionConflict",
    ] {
        let engine = weir.engine.clone();
        let store = store_with(move |operation: String, body: Vec<u8>| {
            let request: Value = serde_json::from_slice(&body).unwrap();
            std::future::ready(Ok(match request["TransactItems"].as_array() {
                Some(items) => {
                    let reasons = vec![json!({"Code": code}); items.len()];
                    (400, json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons}).to_string())
                }
                None => engine.call(&operation, &body),
            }))
        });
        let limiter = Limiter::new(store, weir.clock.clone(), Setup::default().settings);
        let BucketId {
            namespace,
            entity,
            resource,
        } = item_of("ada").bucket;
        let requests = [weir_rules::Request::new(
            entity,
            resource,
            Default::default(),
        )];
        let options = AcquireOptions {
            idempotency_key: Some(b"k"),
            ..Default::default()
        };
        let outcome = limiter.acquire_with(&namespace, &requests, options).await;
        let throttled = matches!(outcome, Err(Error::Overloaded(_)));
        assert!(
            throttled || code == "TransactionConflict" && outcome == Err(Error::InProgress),
            "{code}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_connection_never_made_is_told_from_one_that_broke_after_sending() {
    let at = |address: std::net::SocketAddr| {
        let config = Builder::new()
            .region(Region::new("local"))
            .endpoint_url(format!("http://{address}"));
        Store::new(
            config.credentials_provider(Credentials::new("test", "test", None, None, "test")),
            "weir",
        )
    };
    // Bound but not listening, so it refuses, and nobody else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let error = write(&at(closed.local_addr().unwrap())).await;
    assert!(matches!(error, StoreError::Unreachable(_)), "{error:?}");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let store = at(listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        (
            listener.accept().unwrap().0.read(&mut [0; 64]).unwrap(),
            listener,
        )
    });
    let error = write(&store).await;
    assert!(matches!(error, StoreError::Unknown(_)), "{error:?}");
    let (read, listener) = server.join().unwrap();
    listener.set_nonblocking(true).unwrap();
    assert!(
        read > 0 && listener.accept().is_err(),
        "the write is sent exactly once"
    );
}

/// Reads one key of each batch, or none, and hands the rest back.
fn grudging(engine: &Engine, reads: usize) -> Store {
    let engine = engine.clone();
    store_with(move |operation: String, body: Vec<u8>| {
        let mut request: Value = serde_json::from_slice(&body).unwrap();
        let (table, batch) = request["RequestItems"]
            .as_object_mut()
            .unwrap()
            .iter_mut()
            .next()
            .unwrap();
        let table = table.clone();
        let rest = batch["Keys"].as_array_mut().unwrap().split_off(reads);
        let mut reply = match reads {
            0 => json!({}),
            _ => serde_json::from_str(&engine.call(&operation, request.to_string().as_bytes()).1)
                .unwrap(),
        };
        reply["UnprocessedKeys"] = if rest.is_empty() {
            json!({})
        } else {
            json!({table: {"Keys": rest}})
        };
        std::future::ready(Ok((200, reply.to_string())))
    })
}

#[tokio::test(start_paused = true)]
async fn unprocessed_keys_are_not_missing_items() {
    let weir = Weir::new().await;
    for entity in ["a", "c"] {
        weir.post("acquire", json!({"entity": entity}))
            .await
            .expect(201);
    }
    let ids = ["a", "b", "c"].map(item_of);
    let items = grudging(&weir.engine, 1)
        .buckets(&ids, Read::Eventual)
        .await
        .unwrap();
    assert_eq!(
        items.iter().map(Option::is_some).collect::<Vec<_>>(),
        [true, false, true]
    );
    let nothing = grudging(&weir.engine, 0)
        .buckets(&ids, Read::Eventual)
        .await;
    assert_eq!(nothing, Err(StoreError::Throttled { hot_key: false }));
}

#[tokio::test(start_paused = true)]
async fn an_empty_page_is_not_the_end_of_a_list() {
    let weir = Weir::new().await;
    weir.post("block", json!({"entity": "eve"}))
        .await
        .expect(200);
    let engine = weir.engine.clone();
    let first = AtomicBool::new(true);
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let empty =
            json!({"Items": [], "LastEvaluatedKey": {"pk": {"S": "audit"}, "sk": {"S": "~"}}});
        let reply = if first.swap(false, Relaxed) {
            (200, empty.to_string())
        } else {
            engine.call(&operation, &body)
        };
        std::future::ready(Ok(reply))
    });
    let namespace = Namespace::default();
    let paging = Paging {
        after: None,
        limit: 10,
    };
    let empty = store.audit_trail(&namespace, None, paging).await.unwrap();
    assert!(empty.items.is_empty() && empty.next.is_some());
    let rest = store
        .audit_trail(
            &namespace,
            None,
            Paging {
                after: empty.next.as_deref(),
                ..paging
            },
        )
        .await
        .unwrap();
    assert_eq!(rest.items.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_largest_requests_fit_dynamodbs_limits() {
    const MOST: u64 = 1_000_000_000_000_000;
    let namespace = "n".repeat(63);
    let unit = |n: usize| format!("u{n:063}");
    let [child, parent, resource] = ["é", "ü", "ø"].map(|letter| letter.repeat(128));
    let rates = [
        format!("{MOST}/ms"),
        "0.001/366day".into(),
        "999999999999999.999/366day".into(),
        "999999999999.999/ms".into(),
    ];
    let window = json!([{"cron": "* * * * SUN", "scale": 0.001}]);
    let limit = |n: usize| {
        let schedule = if n == 7 { window.clone() } else { json!([]) };
        (
            unit(n),
            json!({"unit": unit(n), "rate": rates[n % 4], "capacity": MOST, "schedule": schedule}),
        )
    };
    let amounts = |from: usize, amount: u64| {
        (from..from + 8)
            .map(|n| (unit(n), json!(amount)))
            .collect::<Map<_, _>>()
    };
    for shards in [1, 128] {
        let weir = Weir::start(Setup {
            instances: 1,
            start: "2199-03-01T10:00:00Z",
            ..Setup::default()
        })
        .await;
        let path = |route: &str| format!("/v1/{namespace}/{route}");
        let policy = json!({
            "units": (0..16).map(unit).collect::<Vec<_>>(),
            "limits": (0..8).map(limit).collect::<Map<_, _>>(),
            "entities": {&child: {"parent": parent}, &parent: {"shards": shards}},
        });
        weir.call("PUT", &path("policy"), &policy.to_string())
            .await
            .expect(200);
        let request =
            |amount| json!({"entity": child, "resource": resource, "consume": amounts(0, amount)});
        let mut both = request(1);
        both["also"] = json!([{"consume": amounts(8, MOST)}]);
        let lease = weir.post(&path("acquire"), both).await.expect(201)["lease"].clone();
        let also = [json!({"consumed": amounts(8, 1)})];
        weir.post(
            &path("settle"),
            json!({"lease": lease, "consumed": amounts(0, MOST), "also": also}),
        )
        .await
        .expect(200);
        weir.post(&path("record"), request(MOST)).await.expect(200);
        weir.post(&path("acquire"), request(1)).await.expect(429);
        weir.stream().await;
        let calls = weir.wire.take_calls();
        assert!(
            calls
                .iter()
                .any(|call| call.request.to_string().contains("usage#"))
        );
        calls.iter().for_each(|call| check_sizes("", &call.request));
    }
}

fn text_under(path: &std::path::Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| text_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => std::fs::read_to_string(path).unwrap_or_default(),
    }
}

#[test]
fn every_test_that_the_guarantees_name_exists() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = text_under(&root.join("tests")) + &text_under(&root.join("../shared"));
    let page = std::fs::read_to_string(root.join("../docs/guarantees.md")).unwrap();
    let name = regex_lite::Regex::new("`([a-z0-9]+(?:_[a-z0-9]+){4,})`").unwrap();
    let names: Vec<_> = name
        .captures_iter(&page)
        .map(|found| found[1].to_owned())
        .collect();
    assert!(names.len() > 30);
    let missing: Vec<_> = names
        .iter()
        .filter(|name| !sources.contains(&format!("fn {name}()")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
