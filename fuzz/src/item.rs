//! A stored bucket, and the arithmetic on whatever decodes.

use std::sync::{Arc, LazyLock};

use aws_sdk_dynamodb::types::AttributeValue;
use weir_rules::{Amounts, BucketId, Guess, Id, Limits, Name, Outlook, State, Time, regroup, roll};
use weir_store::{BucketItem, BucketItemId, Counters, Item};

static LIMITS: LazyLock<Limits> = LazyLock::new(|| {
    let text = "limits: {a: {rate: 60/min}, b: {capacity: 100, reset: '@daily'}, c: {capacity: 9, reset_after: 5h}}";
    let id = Id::default_resource();
    weir_document::read(text.as_bytes())
        .unwrap()
        .policy
        .resolve(&id, None, &id, None)
        .limits
});

/// Reads one `NAME=VALUE` attribute from each line.
pub fn item(bytes: &[u8]) -> Option<()> {
    let attributes = str::from_utf8(bytes)
        .ok()?
        .lines()
        .filter_map(|line| line.split_once('='));
    let item: Item = attributes
        .map(|(name, value)| (name.into(), AttributeValue::S(value.into())))
        .collect();
    let _ = (BucketItemId::of(&item), Counters::decode(&item));
    let mut stored = BucketItem::decode(&item).ok()?;
    // Once as terms of other limits, and once as terms of these.
    for fingerprint in [!LIMITS.fingerprint(), LIMITS.fingerprint()] {
        Arc::make_mut(&mut stored.state.terms).fingerprint = fingerprint;
        for later in [0, 40 * Time::DAY] {
            reckon(&stored, stored.state.updated_at + later);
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
    let rolled = roll(Some(state), &LIMITS, now);
    let regrouped = regroup(
        &shards,
        *writes,
        &closing.clone().unwrap_or_default(),
        &LIMITS,
        now,
    );
    let outlook = Outlook::new(&LIMITS, shards, closing.as_ref(), now);
    let _ = (
        outlook.fits(&amounts),
        outlook.useful_shards(&amounts),
        outlook.ready_from(&amounts, now),
    );
    outlook.statuses(&bucket, &amounts, false, now);
    let current = |state: &&State| state.is_current(&LIMITS, now);
    for state in [state, &rolled, &regrouped].into_iter().filter(current) {
        state.short_of(&amounts, now);
        state.steps(
            &state.debits(&amounts),
            now,
            Guess {
                shared_rate: 500,
                just_seen: true,
            },
        );
    }
}
