//! A stored bucket, and the arithmetic on whatever decodes.

use std::sync::{Arc, LazyLock};

use aws_sdk_dynamodb::types::AttributeValue;
use weir_rules::{
    Amounts, BucketId, Guess, Id, Inherited, Limits, Name, Outlook, State, Time, regroup, roll,
};
use weir_store::{BucketItem, BucketItemId, Counters, Item};

/// The same names, as each kind of limit.
const POLICIES: [&str; 2] = [
    "limits: {a: {rate: 60/min}, b: {capacity: 100, reset: '@daily'}, c: {capacity: 9, reset_after: 5h}}",
    "limits: {a: {concurrent: 5}, b: {capacity: 100, reset: never}, c: {capacity: 9, rolling: 1h, lockout: 1h}, d: {rate: 60/min, shadow: true}}",
];

static LIMITS: LazyLock<[Limits; 2]> = LazyLock::new(|| {
    let id = Id::default_resource();
    POLICIES.map(|text| {
        let policy = weir_document::read(text.as_bytes()).unwrap().policy;
        policy.resolve(&id, None, &id, Inherited::default()).limits
    })
});

/// Reads one `NAME=VALUE` attribute from each line. `lapses.KEY=VALUE` is a member of that map.
fn attributes(text: &str) -> Item {
    let mut item = Item::new();
    let mut lapses = Item::new();
    for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let value = AttributeValue::S(value.into());
        match name.strip_prefix("lapses.") {
            Some(key) => lapses.insert(key.into(), value),
            None => item.insert(name.into(), value),
        };
    }
    if !lapses.is_empty() {
        item.insert("lapses".into(), AttributeValue::M(lapses));
    }
    item
}

/// An item that decodes can be rolled, regrouped and charged.
pub fn item(bytes: &[u8]) -> Option<()> {
    let item = attributes(str::from_utf8(bytes).ok()?);
    let _ = (BucketItemId::of(&item), Counters::decode(&item));
    let mut stored = BucketItem::decode(&item).ok()?;
    for limits in &*LIMITS {
        // Once as terms of other limits, and once as terms of these.
        for fingerprint in [!limits.fingerprint(), limits.fingerprint()] {
            Arc::make_mut(&mut stored.state.terms).fingerprint = fingerprint;
            for later in [0, 10 * Time::MINUTE, 40 * Time::DAY] {
                reckon(&stored, limits, stored.state.updated_at + later);
            }
        }
    }
    Some(())
}

fn reckon(
    BucketItem {
        state,
        writes,
        closing,
        ..
    }: &BucketItem,
    limits: &Limits,
    now: Time,
) {
    let id = Id::default_resource();
    let bucket = BucketId {
        namespace: "default".parse().unwrap(),
        entity: id.clone(),
        resource: id,
    };
    let shards = vec![state.clone(); 2];
    let amounts = Amounts::from([(Name::requests(), 3)]);
    let rolled = roll(Some(state), limits, now);
    let regrouped = regroup(
        &shards,
        *writes,
        &closing.clone().unwrap_or_default(),
        limits,
        now,
    );
    let outlook = Outlook::new(limits, shards, closing.as_ref(), now);
    let _ = (
        outlook.fits(&amounts),
        outlook.useful_shards(&amounts),
        outlook.ready_from(&amounts, now),
    );
    outlook.statuses(&bucket, &amounts, None, now);
    let waived = outlook.waived(&amounts);
    outlook.locks(&amounts, false);
    let current = |state: &&State| state.is_current(limits, now);
    for state in [state, &rolled, &regrouped].into_iter().filter(current) {
        state.short_of(&amounts, now);
        let debits = state.debits(&amounts, waived, now);
        state.steps(
            &debits,
            now,
            Guess {
                shared_rate: 500,
                just_seen: true,
            },
        );
    }
}
