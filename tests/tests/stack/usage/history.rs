//! Stream records, and the usage that they should come to.

use std::collections::BTreeMap;

use aws_lambda_events::dynamodb::EventRecord;
use fastrand::Rng;
use serde_json::{Value, json};
use weir_api::{UnitAmounts, UsageQuery, UsageRow};
use weir_rules::{Id, Name, Time};

use super::parse::parse;

/// Made-up writes to bucket items, as stream records and as a plain ledger. A sequence number is a position.
#[derive(Default)]
pub struct History {
    /// The items as they are now.
    pub images: BTreeMap<String, Value>,
    booked: BTreeMap<String, Time>,
    pub records: Vec<EventRecord>,
    pub ledger: Vec<(Time, Id, Id, Name, i128, bool)>,
}

impl History {
    /// `item` is `ENTITY/RESOURCE` or `ENTITY/RESOURCE/SHARD`. A negative amount is a refund.
    pub fn write(&mut self, item: &str, at: Time, unit: &str, amount: i128, direct: bool) {
        let pk = format!("bucket#default\x1f{}", item.replace('/', "\x1f"));
        let old = self.images.get(item).cloned();
        let mut new = old
            .clone()
            .unwrap_or(json!({"pk": {"S": pk}, "sk": {"S": "bucket"}}));
        let mut add = |name: &str, amount: i128| {
            new[name] = json!({"N": (new[name]["N"].as_str().map_or(0, parse::<i128>) + amount).to_string()});
        };
        add("version", 1);
        add(
            &format!(
                "total_{}:{unit}",
                if amount < 0 { "returned" } else { "consumed" }
            ),
            amount.abs(),
        );
        add(&format!("indirect:{unit}"), if direct { 0 } else { amount });
        (new["format"], new["updated_at"]) =
            (json!({"N": "1"}), json!({"N": at.millis().to_string()}));
        self.record(
            if old.is_some() { "MODIFY" } else { "INSERT" },
            old.unwrap_or(json!({})),
            new.clone(),
        );
        self.images.insert(item.into(), new);
        // A slow clock does not take usage back within a day.
        let same_day = |booked: &Time| booked.millis() / Time::DAY == at.millis() / Time::DAY;
        let at = self
            .booked
            .get(item)
            .copied()
            .filter(same_day)
            .map_or(at, |booked| booked.max(at));
        self.booked.insert(item.into(), at);
        let parts: Vec<_> = item.split('/').collect();
        self.ledger.push((
            at,
            parse(parts[1]),
            parse(parts[0]),
            parse(unit),
            amount,
            direct,
        ));
    }

    /// Deletes an item, as its TTL does.
    pub fn expire(&mut self, item: &str) {
        let last = self.images.remove(item).unwrap();
        self.record("REMOVE", last, json!({}));
    }

    fn record(&mut self, event: &str, old: Value, new: Value) {
        let image = if event == "REMOVE" { &old } else { &new };
        let record = json!({
            "awsRegion": "us-east-1", "eventID": "1", "eventName": event,
            "dynamodb": {
                "Keys": {"pk": image["pk"], "sk": image["sk"]}, "OldImage": old, "NewImage": new,
                "SequenceNumber": self.records.len().to_string(), "SizeBytes": 1,
            },
        });
        self.records.push(serde_json::from_value(record).unwrap());
    }

    pub fn charge(&mut self, item: &str, at: Time, requests: i128) {
        self.write(item, at, "requests", requests, true);
    }

    /// Writes over a few months, with refunds, shards, expiries, and clocks that disagree across midnight.
    pub fn random(rng: &mut Rng, writes: usize) -> Self {
        let mut history = Self::default();
        let mut now = parse::<Time>("2027-01-30T23:00:00Z");
        for _ in 0..writes {
            if rng.u8(..25) == 0 {
                now = now + rng.i64(3..20) * Time::DAY;
                let expired = history.images.keys().filter(|_| rng.bool()).cloned();
                for item in Vec::from_iter(expired) {
                    history.expire(&item);
                }
            }
            now = now + rng.i64(0..20 * Time::MINUTE);
            let [entity, resource, shard] =
                [["a", "a b", "é"], ["chat", "chat-2", "~"], ["", "", "/1"]]
                    .map(|names| names[rng.usize(..3)]);
            let at = now + rng.i64(0..3 * Time::HOUR);
            let unit = ["requests", "tokens"][rng.usize(..2)];
            history.write(
                &format!("{entity}/{resource}{shard}"),
                at,
                unit,
                rng.i128(-2..5),
                rng.u8(..4) > 0,
            );
        }
        history
    }

    /// What a query with an explicit range should give.
    pub fn rows(&self, query: &UsageQuery) -> Vec<UsageRow> {
        let mut rows = BTreeMap::new();
        for (at, resource, entity, unit, amount, direct) in &self.ledger {
            let kept = [13, 10, 7][query.window as usize];
            let start: Time = parse(&format!(
                "{}{}",
                &at.to_string()[..kept],
                &"0000-01-01T00:00:00Z"[kept..]
            ));
            if query.entity.as_ref().is_none_or(|wanted| wanted == entity)
                && query
                    .resource
                    .as_ref()
                    .is_none_or(|wanted| wanted == resource)
                && query.window.end(start) > query.from.unwrap()
                && start < query.to.unwrap()
            {
                let row = rows.entry((start, resource, entity)).or_insert_with(|| {
                    let entity = entity.clone();
                    let resource = resource.clone();
                    UsageRow {
                        entity,
                        resource,
                        start,
                        end: query.window.end(start),
                        consumed: BTreeMap::new(),
                        direct: BTreeMap::new(),
                    }
                });
                let add = |column: &mut UnitAmounts, amount: i128| {
                    *column.entry(unit.clone()).or_default() += amount.into();
                };
                add(&mut row.consumed, *amount);
                add(&mut row.direct, if *direct { *amount } else { 0 });
            }
        }
        for row in rows.values_mut() {
            row.consumed
                .retain(|_, amount| !amount.quantity().is_zero());
            row.direct.retain(|_, amount| !amount.quantity().is_zero());
        }
        rows.into_values()
            .filter(|row| row.consumed.len() + row.direct.len() > 0)
            .collect()
    }
}
