//! Applying policies through the real store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Map, Value, json};
use weir_control::{Applied, Apply, Control, Error};
use weir_limiter::{Limiter, Settings};
use weir_local::{Engine, ManualClock, store_with};
use weir_rules::{Document, Namespace, Time};
use weir_store::{Read, Store};

const PLAIN: Apply = Apply {
    dry_run: false,
    prune: false,
    if_revision: None,
    if_changes: None,
};
const PRUNE: Apply = Apply {
    prune: true,
    ..PLAIN
};

fn control(store: Store) -> Control {
    let limiter = Limiter::new(
        store.clone(),
        Arc::new(ManualClock::new(Time::default())),
        Settings::default(),
    );
    Control::new(store, Arc::new(limiter))
}

fn document(value: &Value) -> Document {
    weir_document::read(value.to_string().as_bytes()).unwrap()
}

async fn apply(store: &Store, value: &Value, options: Apply<'static>) -> Result<Value, Error> {
    // Spawned, as a server would: the future must be `Send`.
    let (control, document) = (control(store.clone()), document(value));
    let task = tokio::spawn(async move {
        control
            .apply(&Namespace::default(), document, options)
            .await
    });
    let Applied {
        revision, changes, ..
    } = task.await.unwrap()?;
    Ok(json!({"revision": revision, "change_count": changes.count, "changes": changes.listed}))
}

async fn entities(store: &Store) -> Value {
    let items = store.entities(&Namespace::default()).await.unwrap();
    items
        .into_iter()
        .filter_map(|(id, item)| Some((id.to_string(), json!(item.record?))))
        .collect()
}

async fn table() -> (Engine, Store) {
    let engine = Engine::memory();
    let store = engine.store().await.unwrap();
    (engine, store)
}

fn is_entity_write(operation: &str, body: &[u8]) -> bool {
    operation == "TransactWriteItems" && String::from_utf8_lossy(body).contains("entity#")
}

/// A store on which a rival's whole apply runs just before the first call that `when` picks.
fn overtaken(engine: &Engine, when: fn(&str, &[u8]) -> bool, rival: Value) -> Store {
    let (engine, picked) = (engine.clone(), AtomicUsize::new(0));
    store_with(move |operation, body| {
        let (engine, rival) = (engine.clone(), rival.clone());
        let now = when(&operation, &body) && picked.fetch_add(1, SeqCst) == 0;
        async move {
            if now {
                apply(&engine.endpoint().store(), &rival, PRUNE)
                    .await
                    .unwrap();
            }
            Ok(engine.call(&operation, &body))
        }
    })
}

fn named(name: &str) -> Value {
    json!({"entities": {"e": {"name": name}}})
}

#[tokio::test]
async fn only_the_default_namespace_starts_with_a_policy() {
    let control = control(table().await.1);
    let default = json!({"limits": {"default": {"rate": "0.5/s", "capacity": 10}}, "public": true});
    assert_eq!(
        control.policy(&Namespace::default(), None).await,
        Ok(Some((0, document(&default))))
    );
    assert_eq!(
        control.policy(&"other".parse().unwrap(), None).await,
        Ok(None)
    );
}

#[tokio::test]
async fn changes_are_listed_by_limit_and_key_and_earlier_revisions_stay() {
    let (_, store) = table().await;
    let first = json!({"limits": {"a": {"rate": "1/s"}, "b": {"rate": "2/s"}}, "entities": {"limits": {"name": "x"}}});
    let second = json!({"limits": {"a": {"rate": "3/s"}, "b": {"rate": "2/s"}},
        "resources": {"v1.chat": {"limits": {"b": null}}}, "entities": {"limits": {"metadata": {"k": "v"}}, "new": {}}});
    apply(&store, &first, PLAIN).await.unwrap();
    let changes = json!([
        {"path": "limits.a", "from": {"rate": "1/s"}, "to": {"rate": "3/s"}},
        {"path": "resources[\"v1.chat\"].limits.b", "to": null},
        {"path": "entities.limits.metadata.k", "to": "v"},
        {"path": "entities.limits.name", "from": "x"},
        {"path": "entities.new", "to": {}},
    ]);
    let dry_run = apply(
        &store,
        &second,
        Apply {
            dry_run: true,
            ..PLAIN
        },
    )
    .await;
    assert_eq!(
        dry_run,
        Ok(json!({"revision": 1, "change_count": 5, "changes": changes}))
    );
    assert_eq!(
        apply(&store, &second, PLAIN).await,
        Ok(json!({"revision": 2, "change_count": 5, "changes": changes}))
    );
    assert_eq!(
        apply(&store, &second, PLAIN).await,
        Ok(json!({"revision": 2, "change_count": 0, "changes": []}))
    );

    let (control, namespace) = (control(store), Namespace::default());
    assert_eq!(
        control.policy(&namespace, None).await,
        Ok(Some((2, document(&second))))
    );
    assert_eq!(
        control.policy(&namespace, Some(1)).await,
        Ok(Some((1, document(&first))))
    );
    assert_eq!(control.policy(&namespace, Some(3)).await, Ok(None));
}

#[tokio::test]
async fn omitted_entities_stay_until_pruned_and_must_fit_meanwhile() {
    let (_, store) = table().await;
    let five = |prefix: &str| {
        (0..5)
            .map(|n| (format!("{prefix}{n}"), json!({"rate": "1/s"})))
            .collect::<Value>()
    };
    let first = json!({"entities": {"e": {"limits": five("a")}}});
    apply(&store, &first, PLAIN).await.unwrap();
    apply(&store, &json!({}), PLAIN).await.unwrap();
    assert_eq!(entities(&store).await, first["entities"]);

    let wide = json!({"limits": five("b")});
    let refusal = apply(&store, &wide, PLAIN).await.unwrap_err();
    assert!(
        refusal
            .to_string()
            .starts_with("entities.e: 10 limits apply"),
        "{refusal}"
    );
    assert_eq!(apply(&store, &wide, PRUNE).await.unwrap()["revision"], 3);
    assert_eq!(entities(&store).await, json!({}));
}

#[tokio::test]
async fn an_apply_that_loses_the_head_follows_the_winner_unless_it_named_a_revision() {
    let (engine, store) = table().await;
    let racing = |rival| {
        overtaken(
            &engine,
            |operation, _| operation == "TransactWriteItems",
            named(rival),
        )
    };
    let conditional = apply(
        &racing("one"),
        &named("mine"),
        Apply {
            if_revision: Some(0),
            ..PLAIN
        },
    )
    .await;
    assert_eq!(conditional, Err(Error::RevisionMismatch { current: 1 }));

    let changes = json!([{"path": "entities.e.name", "from": "two", "to": "mine"}]);
    assert_eq!(
        apply(&racing("two"), &named("mine"), PLAIN).await,
        Ok(json!({"revision": 3, "change_count": 1, "changes": changes}))
    );
    assert_eq!(
        store.document(&Namespace::default(), 2).await,
        Ok(Some(document(&named("two"))))
    );
}

#[tokio::test]
async fn a_slow_apply_never_undoes_a_later_one() {
    for later in [named("later"), named("first"), json!({"entities": {}})] {
        let (engine, store) = table().await;
        apply(&store, &named("first"), PLAIN).await.unwrap();
        let slow = apply(
            &overtaken(&engine, is_entity_write, later.clone()),
            &named("slow"),
            PLAIN,
        )
        .await;
        assert_eq!(slow.unwrap()["revision"], 2);
        assert_eq!(entities(&store).await, later["entities"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_makes_one_revision() {
    let (engine, _) = table().await;
    let commits = AtomicUsize::new(0);
    let store = store_with(move |operation, body| {
        let reply = engine.call(&operation, &body);
        let lost = operation == "TransactWriteItems" && commits.fetch_add(1, SeqCst) == 0;
        async move { Ok(if lost { (500, "{}".into()) } else { reply }) }
    });
    assert_eq!(
        apply(
            &store,
            &named("x"),
            Apply {
                if_revision: Some(0),
                ..PLAIN
            }
        )
        .await
        .unwrap()["revision"],
        1
    );
}

#[tokio::test]
async fn an_interrupted_apply_finishes_with_only_the_missing_writes() {
    let (engine, store) = table().await;
    let allowing = |writes: usize| {
        let (engine, count) = (engine.clone(), AtomicUsize::new(0));
        store_with(move |operation, body| {
            let denied = is_entity_write(&operation, &body) && count.fetch_add(1, SeqCst) >= writes;
            let denial = (400, r#"{"__type": "AccessDeniedException"}"#.into());
            std::future::ready(Ok(if denied {
                denial
            } else {
                engine.call(&operation, &body)
            }))
        })
    };
    let all =
        json!({"entities": (0..100).map(|n| (format!("e{n}"), json!({}))).collect::<Value>()});
    // Eight entities go in one write.
    assert!(matches!(
        apply(&allowing(5), &all, PLAIN).await,
        Err(Error::Limiter(_))
    ));
    let again = apply(&allowing(8), &all, PLAIN).await.unwrap();
    assert_eq!(
        (
            &again["revision"],
            again["changes"].as_array().unwrap().len()
        ),
        (&json!(1), 60)
    );
    assert_eq!(entities(&store).await, all["entities"]);
}

#[tokio::test]
async fn a_policy_larger_than_an_item_comes_back_whole() {
    let (_, store) = table().await;
    let resources: Map<_, _> = (0..2000)
        .map(|n| (format!("{n}{}", "€".repeat(80)), json!({})))
        .collect();
    let large = json!({"resources": resources, "entities": {"e": {"limits": {"t": {"unit": "tokens", "rate": "1/s"}}}}});
    apply(&store, &large, PLAIN).await.unwrap();
    let (namespace, large) = (Namespace::default(), document(&large));
    let head = store.head(&namespace, Read::Consistent).await.unwrap();
    assert_eq!(
        store.policy(&namespace, &head).await,
        Ok(Some(large.shared_policy()))
    );
    assert_eq!(store.document(&namespace, 1).await, Ok(Some(large)));
}

#[tokio::test]
async fn entities_are_listed_across_pages() {
    let (engine, store) = table().await;
    let all = json!({"entities": (0..40).map(|n| (format!("e{n}"), json!({}))).collect::<Value>()});
    apply(&store, &all, PLAIN).await.unwrap();
    let small_pages = store_with(move |operation, body| {
        let mut query: Value = serde_json::from_slice(&body).unwrap();
        query["Limit"] = json!(1);
        std::future::ready(Ok(engine.call(&operation, query.to_string().as_bytes())))
    });
    assert_eq!(entities(&small_pages).await, all["entities"]);
}

#[tokio::test]
#[ignore = "slow in a debug build"]
async fn ten_thousand_entities_apply() {
    let (_, store) = table().await;
    let entity = |n| {
        (
            format!("e{n}"),
            json!({"limits": {"rpm": {"rate": format!("{n}/min")}}}),
        )
    };
    let all = json!({"entities": (0..10_000).map(entity).collect::<Value>()});
    apply(&store, &all, PLAIN).await.unwrap();
    assert_eq!(entities(&store).await, all["entities"]);
}
