//! Entity edits and policy applies that overtake each other or die, on a table whose index is far behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_control::{Apply, Control, EntityEdit, Error};
use weir_limiter::{Limiter, Settings};
use weir_local::{Engine, ManualClock, TABLE, store_with};
use weir_rules::{Namespace, Time};
use weir_store::Store;
use weir_tests::{Fault, Weir};

#[derive(Clone, Copy, Debug)]
enum Step {
    Put(&'static str, &'static str),
    Delete(&'static str),
    Policy(&'static str),
    Prune(&'static str),
    /// An apply of the changes that a dry run lists.
    Planned(&'static str),
}
use Step::{Delete, Planned, Policy, Prune, Put};

impl Step {
    async fn run(self, store: Store) -> Result<(), Error> {
        let limiter = Limiter::new(
            store.clone(),
            Arc::new(ManualClock::new(Time::default())),
            Settings::default(),
        );
        let control = Control::new(store, Arc::new(limiter));
        let namespace = Namespace::default();
        let (id, edit) = match self {
            Put(id, record) => (id, EntityEdit::Put(record.as_bytes())),
            Delete(id) => (id, EntityEdit::Delete),
            Planned(text) => {
                let document = weir_document::read(text.as_bytes()).unwrap();
                let dry_run = Apply {
                    dry_run: true,
                    ..Apply::default()
                };
                let plan = control.apply(&namespace, document.clone(), dry_run).await?;
                let options = Apply {
                    if_changes: Some(&plan.changes_digest),
                    ..Apply::default()
                };
                return control.apply(&namespace, document, options).await.map(drop);
            }
            Policy(text) | Prune(text) => {
                let options = Apply {
                    prune: matches!(self, Prune(_)),
                    ..Apply::default()
                };
                let document = weir_document::read(text.as_bytes()).unwrap();
                return control.apply(&namespace, document, options).await.map(drop);
            }
        };
        control
            .edit_entity(&namespace, &id.parse().unwrap(), edit)
            .await
            .map(drop)
    }
}

const FIVE: &str =
    "limits: { a: {rate: 1/s}, b: {rate: 1/s}, c: {rate: 1/s}, d: {rate: 1/s}, e: {rate: 1/s} }";
const FOUR_MORE: &str =
    "limits: { f: {rate: 1/s}, g: {rate: 1/s}, h: {rate: 1/s}, i: {rate: 1/s} }";
const TWO_PAIRS: Step = Policy("entities: { a: {}, b: {parent: a}, x: {}, y: {parent: x} }");

/// A start, and two steps of which either is valid alone and both together are not.
const RIVALS: [(Step, Step, Step); 11] = [
    (TWO_PAIRS, Put("a", "parent: y"), Put("x", "parent: b")),
    (TWO_PAIRS, Put("x", "parent: b"), Put("z", "parent: y")),
    (TWO_PAIRS, Delete("y"), Put("z", "parent: y")),
    (
        Policy("plans: { free: }"),
        Put("u", "plan: free"),
        Policy("{}"),
    ),
    (Policy("{}"), Put("u", FIVE), Policy(FOUR_MORE)),
    (
        TWO_PAIRS,
        Put("z", "parent: y"),
        Prune("entities: { a: {} }"),
    ),
    (
        TWO_PAIRS,
        Put("z", "parent: y"),
        Policy("entities: { x: {parent: b} }"),
    ),
    (
        TWO_PAIRS,
        Put("a", "parent: y"),
        Policy("entities: { x: {parent: b} }"),
    ),
    (
        TWO_PAIRS,
        Delete("y"),
        Policy("entities: { z: {parent: y} }"),
    ),
    (
        TWO_PAIRS,
        Policy("entities: { a: {parent: y} }"),
        Policy("entities: { x: {parent: b} }"),
    ),
    (
        Policy("{}"),
        Policy("{ plans: { p: }, entities: { u: {plan: p} } }"),
        Policy(FIVE),
    ),
];

fn is_write(operation: &str) -> bool {
    matches!(operation, "UpdateItem" | "TransactWriteItems")
}

/// The engine's answer, but that the index has nothing yet.
fn lagging(engine: &Engine, operation: &str, body: &[u8]) -> (u16, String) {
    if serde_json::from_slice::<Value>(body).unwrap()["IndexName"].is_string() {
        return (
            200,
            json!({"Items": [], "Count": 0, "ScannedCount": 0}).to_string(),
        );
    }
    engine.call(operation, body)
}

fn plain(engine: &Engine) -> Store {
    let engine = engine.clone();
    store_with(move |operation, body| std::future::ready(Ok(lagging(&engine, &operation, &body))))
}

async fn table(start: Step) -> Engine {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    start.run(plain(&engine)).await.unwrap();
    engine
}

/// A store on which `rivals` run just before this write, and how many of them succeeded, once they have run.
fn overtaken(
    engine: &Engine,
    write: usize,
    rivals: Vec<Step>,
) -> (Store, Arc<std::sync::OnceLock<usize>>) {
    let outcome = Arc::new(std::sync::OnceLock::new());
    let shared = (engine.clone(), rivals, outcome.clone());
    let writes = AtomicUsize::new(0);
    let store = store_with(move |operation, body| {
        let (engine, rivals, outcome) = shared.clone();
        let now = is_write(&operation) && writes.fetch_add(1, SeqCst) == write;
        async move {
            if now {
                let mut succeeded = 0;
                for rival in rivals {
                    succeeded += won(rival.run(plain(&engine)).await);
                }
                outcome.set(succeeded).unwrap();
            }
            Ok(lagging(&engine, &operation, &body))
        }
    });
    (store, outcome)
}

/// A store that takes so many writes and no more.
fn dying(engine: &Engine, writes: usize) -> Store {
    let engine = engine.clone();
    let count = AtomicUsize::new(0);
    store_with(move |operation, body| {
        let dead = is_write(&operation) && count.fetch_add(1, SeqCst) >= writes;
        let denial = (400, r#"{"__type": "AccessDeniedException"}"#.into());
        std::future::ready(Ok(if dead {
            denial
        } else {
            lagging(&engine, &operation, &body)
        }))
    })
}

/// 1 for a success and 0 for a refusal. Losing a race is no reason to fail in any other way.
fn won(outcome: Result<(), Error>) -> usize {
    assert!(!matches!(outcome, Err(Error::Limiter(_))), "{outcome:?}");
    outcome.is_ok().into()
}

async fn records(engine: &Engine) -> Value {
    let items = plain(engine).entities(&Namespace::default()).await.unwrap();
    items
        .into_iter()
        .filter_map(|(id, item)| Some((id.to_string(), json!(item.record?))))
        .collect()
}

async fn assert_sound(engine: &Engine, what: String) {
    let store = plain(engine);
    let namespace = Namespace::default();
    let head = store
        .head(&namespace, weir_store::Read::Consistent)
        .await
        .unwrap();
    let policy = store.policy(&namespace, &head).await.unwrap().unwrap();
    let items = store.entities(&namespace).await.unwrap();
    let records = items
        .iter()
        .filter_map(|(id, item)| Some((id, item.record.as_ref()?)));
    assert_eq!(
        weir_document::check_entities(&policy, records),
        Ok(()),
        "{what}"
    );
}

fn both_orders() -> impl Iterator<Item = (Step, Step, Step)> {
    RIVALS
        .into_iter()
        .flat_map(|(start, one, other)| [(start, one, other), (start, other, one)])
}

#[tokio::test(start_paused = true)]
async fn relations_hold_wherever_one_change_overtakes_another() {
    for (start, slow, quick) in both_orders() {
        for write in 0.. {
            let engine = table(start).await;
            let (store, rival) = overtaken(&engine, write, vec![quick]);
            let own = won(slow.run(store).await);
            let Some(rival) = rival.get() else { break };
            let what = format!("{quick:?} before write {write} of {slow:?}");
            // An apply replaces what came before it, so some pairs can both succeed in one order.
            let most = if matches!((slow, quick), (Put(..) | Delete(_), Put(..) | Delete(_))) {
                1
            } else {
                2
            };
            assert!((1..=most).contains(&(own + rival)), "{what}");
            assert_sound(&engine, what).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn relations_hold_wherever_an_apply_dies() {
    for (start, apply, next) in
        both_orders().filter(|(_, first, _)| matches!(first, Policy(_) | Prune(_)))
    {
        for writes in 0.. {
            let engine = table(start).await;
            if apply.run(dying(&engine, writes)).await.is_ok() {
                break;
            }
            let what = format!("{next:?} after {writes} writes of {apply:?}");
            let succeeded = won(next.run(plain(&engine)).await);
            assert_sound(&engine, what.clone()).await;
            assert!(
                succeeded + won(apply.run(plain(&engine)).await) > 0,
                "{what}"
            );
            assert_sound(&engine, what).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn relations_hold_when_calls_interleave() {
    for (seed, (start, one, other)) in both_orders().enumerate() {
        let engine = table(start).await;
        let rng = std::sync::Mutex::new(fastrand::Rng::with_seed(seed as u64));
        let inner = engine.clone();
        let store = store_with(move |operation, body| {
            let engine = inner.clone();
            let pause = tokio::time::sleep(Duration::from_millis(rng.lock().unwrap().u64(1..20)));
            async move {
                pause.await;
                Ok(lagging(&engine, &operation, &body))
            }
        });
        let (first, second) = tokio::join!(one.run(store.clone()), other.run(store));
        assert!(won(first) + won(second) > 0);
        assert_sound(&engine, format!("{one:?} beside {other:?}")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_write_of_an_apply_undoes_no_edit_made_after_it_was_finished() {
    for write in 0.. {
        let engine = table(Policy("entities: { u: {name: first} }")).await;
        let (store, rival) = overtaken(&engine, write, vec![Put("u", "name: edited")]);
        Policy("entities: { u: {name: applied} }")
            .run(store)
            .await
            .unwrap();
        if rival.get().is_none() {
            assert_eq!(write, 5);
            break;
        }
        // The writes are the announcement, the head, the entity, the head again and the end.
        assert_eq!(
            records(&engine).await["u"]["name"],
            if write < 2 { "applied" } else { "edited" }
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_planned_apply_overwrites_no_edit_wherever_that_overtakes_it() {
    for write in 0..5 {
        let engine = table(Policy("entities: { u: {name: first} }")).await;
        let (store, rival) = overtaken(&engine, write, vec![Put("u", "name: edited")]);
        let outcome = Planned("entities: { u: {name: applied} }").run(store).await;
        assert_eq!(rival.get(), Some(&1));
        assert_eq!(outcome.err(), (write < 2).then_some(Error::OtherChanges));
        assert_eq!(records(&engine).await["u"]["name"], "edited");
        // The first apply and the edit, and this apply once, whoever finished it.
        let paging = weir_store::Paging {
            after: None,
            limit: 10,
        };
        let id = "u".parse().unwrap();
        let trail = plain(&engine)
            .audit_trail(&Namespace::default(), Some(&id), paging)
            .await;
        assert_eq!(trail.unwrap().items.len(), if write < 2 { 2 } else { 3 });
    }
}

#[tokio::test(start_paused = true)]
async fn sign_ups_neither_wait_for_an_apply_nor_send_it_back() {
    let engine = table(Policy("{ plans: { free: }, entities: { org: {} } }")).await;
    let inner = engine.clone();
    let writes = Arc::new(AtomicUsize::new(0));
    let count = writes.clone();
    let store = store_with(move |operation, body| {
        let engine = inner.clone();
        let id = is_write(&operation).then(|| format!("key-{}", count.fetch_add(1, SeqCst)));
        async move {
            if let Some(id) = id {
                Put(id.leak(), "{ plan: free, parent: org }")
                    .run(plain(&engine))
                    .await
                    .unwrap();
            }
            Ok(lagging(&engine, &operation, &body))
        }
    });
    Policy("{ plans: { free: , pro: }, entities: { org: {plan: pro} } }")
        .run(store)
        .await
        .unwrap();
    assert_eq!(writes.load(SeqCst), 5);
    assert_eq!(records(&engine).await.as_object().unwrap().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn fifty_sign_ups_at_once_succeed_though_their_transactions_conflict() {
    let engine = table(Policy("{ plans: { free: }, entities: { org: {} } }")).await;
    let inner = engine.clone();
    let held = Arc::new(AtomicBool::new(false));
    // All of them have the gate in common, and a transaction holds its items for 10 ms.
    let store = store_with(move |operation, body| {
        let engine = inner.clone();
        let held = held.clone();
        async move {
            if operation == "TransactWriteItems" {
                if held.swap(true, SeqCst) {
                    let members =
                        serde_json::from_slice::<Value>(&body).unwrap()["TransactItems"].take();
                    let reason = |member: &Value| json!({"Code": if member.to_string().contains("gate") { "TransactionConflict" } else { "None" }});
                    let reasons: Value = members.as_array().unwrap().iter().map(reason).collect();
                    let error = json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons});
                    return Ok((400, error.to_string()));
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
                held.store(false, SeqCst);
            }
            Ok(lagging(&engine, &operation, &body))
        }
    });
    let sign_up = |n| {
        Put(
            format!("key-{n}").leak(),
            if n % 2 == 0 {
                "parent: org"
            } else {
                "plan: free"
            },
        )
    };
    let outcomes = join_all((0..50).map(|n| sign_up(n).run(store.clone()))).await;
    assert_eq!(outcomes, vec![Ok(()); 50]);
    assert_eq!(records(&engine).await.as_object().unwrap().len(), 51);
}

#[tokio::test(start_paused = true)]
async fn a_family_that_signs_up_while_an_apply_reads_does_not_refuse_it() {
    let engine = table(Policy("{}")).await;
    for step in [Put("org", "{}"), Put("key", "parent: org")] {
        step.run(plain(&engine)).await.unwrap();
    }
    // Its lane was read just before `org` was written.
    let store = store_with(move |operation, body| {
        let (status, reply) = engine.call(&operation, &body);
        let mut reply: Value = serde_json::from_str(&reply).unwrap();
        if let Some(Value::Array(items)) = reply.get_mut("Items") {
            items.retain(|item| item["sk"]["S"] != "org");
        }
        std::future::ready(Ok((status, reply.to_string())))
    });
    Policy(FIVE).run(store).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn children_without_links_count_too() {
    let weir = Weir::with_policy(
        "entities: { a: {}, b: {parent: a}, c: {parent: b}, x: {}, y: {parent: x} }",
    )
    .await;
    for (parent, child) in [("a", "b"), ("b", "c"), ("x", "y")] {
        let key = json!({"pk": {"S": format!("entity#default\u{1f}children\u{1f}{parent}")}, "sk": {"S": child}});
        let request = json!({"TableName": TABLE, "Key": key, "ReturnValues": "ALL_OLD"});
        assert!(
            weir.engine
                .call("DeleteItem", request.to_string().as_bytes())
                .1
                .contains("Attributes")
        );
    }
    weir.call("DELETE", "entity?id=b", "")
        .await
        .expect_problem(409, "has-children")
        .naming("\"c\"");
    weir.call("PUT", "entity?id=a", "parent: y")
        .await
        .expect(400)
        .naming("chain of more than 4");
    weir.call("PUT", "entity?id=a", "parent: x")
        .await
        .expect(200);
}

#[tokio::test(start_paused = true)]
async fn moving_a_parent_reads_only_its_family() {
    let weir = Weir::with_policy("entities: { a: {}, b: {parent: a}, x: {}, stranger: {} }").await;
    let lists_a_lane = |call: &weir_tests::StoreCall| {
        let partition = call.request["ExpressionAttributeValues"][":partition"]["S"].as_str();
        partition.is_some_and(|key| key.ends_with(|c: char| c.is_ascii_digit()))
    };
    weir.wire
        .fail_when(move |call| lists_a_lane(call).then_some(Fault::Denied));
    weir.get("entities").await.expect(500);
    weir.call("PUT", "entity?id=a", "parent: x")
        .await
        .expect(200);
}

#[tokio::test(start_paused = true)]
async fn the_depth_of_a_large_family_is_checked() {
    let keys: String = (0..510).map(|n| format!("k{n}: {{parent: a}}, ")).collect();
    let others = "a: {}, z: {parent: k99}, x: {}, y: {parent: x}";
    let weir = Weir::with_policy(&format!("entities: {{ {keys} {others} }}")).await;
    weir.call("PUT", "entity?id=a", "parent: y")
        .await
        .expect(400)
        .naming("entities.z.parent");
    weir.call("PUT", "entity?id=a", "parent: x")
        .await
        .expect(200);
}
