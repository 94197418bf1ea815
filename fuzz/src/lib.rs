//! Fuzz targets. Those of private parsers stand beside them, under `cfg(fuzzing)`.

mod item;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use weir_aggregation::Delivery;
use weir_api::{Amount, Expires, Grant};
use weir_rules::{
    Amounts, Cron, Decimals, Document, Id, Inherited, MAX_AMOUNT, MAX_PLACES, Name, Percent,
    Period, Price, PriceList, Quantity, Rate, Time, Zone, roll,
};
use weir_server::{Denied, Tokens};
use weir_statement::Month;
use weir_words::json::Json;

pub use item::item;

/// Panics on a finding, and gives `Some` if the input was accepted.
pub type Target = fn(&[u8]) -> Option<()>;

/// A policy that is accepted means the same as JSON, and each of its buckets can be created.
pub fn policy(bytes: &[u8]) -> Option<()> {
    let document = weir_document::read(bytes).ok()?;
    let json = serde_json::to_vec(&document).unwrap();
    assert_eq!(weir_document::read(&json).unwrap(), document);
    assert_eq!(serde_json::from_slice::<Document>(&json).unwrap(), document);

    let policy = &document.policy;
    let other = Id::default_resource();
    for id in document
        .entities
        .keys()
        .chain(policy.prefixes.keys())
        .take(4)
        .chain([&other])
    {
        let entity = document.entities.get(id);
        let scopes = policy.scopes().chain(entity.map(|entity| &entity.scope));
        for resource in scopes
            .flat_map(|scope| scope.resources.keys())
            .take(4)
            .chain([&other])
        {
            let inherited = Inherited {
                billing: entity.and_then(|entity| entity.billing.as_ref()),
                parent_plan: policy.plans.keys().next(),
            };
            let resolved = policy.resolve(id, entity, resource, inherited);
            assert!(roll(None, &resolved.limits, Time::from_millis(1_800_000_000_000)).is_sound());
        }
    }
    Some(())
}

/// A file of scenarios that is accepted has one to run.
pub fn scenarios(bytes: &[u8]) -> Option<()> {
    assert!(!weir_scenario::read(bytes).ok()?.is_empty());
    Some(())
}

/// Every item that the reader of an export lets by stays in the namespace that it is imported into.
pub fn export(bytes: &[u8]) -> Option<()> {
    let namespace = "target".parse().unwrap();
    let read = weir_archive::read(bytes, |portable| {
        for item in portable.placed_in(&namespace)? {
            let pk = item["pk"].as_s().unwrap();
            assert_eq!(pk.split(['#', '\x1f']).nth(1), Some("target"));
        }
        Ok(())
    });
    read.ok().map(drop)
}

/// A rate that is accepted prints as the same rate.
pub fn rate(bytes: &[u8]) -> Option<()> {
    let rate: Rate = str::from_utf8(bytes).ok()?.parse().ok()?;
    assert_eq!(rate.to_string().parse::<Rate>().unwrap(), rate);
    Some(())
}

/// A quantity that is accepted prints as the same quantity. As an amount, it survives its steps and a stored policy.
pub fn quantity(bytes: &[u8]) -> Option<()> {
    let quantity: Quantity = str::from_utf8(bytes).ok()?.parse().ok()?;
    assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity);
    assert_eq!(quantity < Quantity::default(), quantity.is_negative());
    for places in 0..=MAX_PLACES {
        if let Ok(steps) = quantity.amount(places) {
            assert_eq!(Quantity::of_steps(steps.into(), places), quantity);
            let json = serde_json::to_string(&quantity).unwrap();
            assert_eq!(serde_json::from_str::<Quantity>(&json).unwrap(), quantity);
        }
    }
    Some(())
}

/// A price that is accepted prints as the same price, and its count of a unit costs its amount, rounded up to a step.
pub fn price(bytes: &[u8]) -> Option<()> {
    let price: Price = str::from_utf8(bytes).ok()?.parse().ok()?;
    assert_eq!(price.to_string().parse::<Price>().unwrap(), price);

    let usd: Name = "usd".parse().unwrap();
    let list = PriceList([(usd.clone(), [(Name::requests(), price)].into())].into());
    let sent = Amounts::from([(Name::requests(), price.count)]);
    for places in 0..=MAX_PLACES {
        let in_usd = |steps: i128| Quantity::of_steps(steps, places);
        match list.add_to(&sent, &Decimals::from([(usd.clone(), places)])) {
            Ok(charged) => {
                let cost = i128::from(charged.get(&usd).copied().unwrap_or(0));
                assert!(in_usd(cost - 1) < price.amount && price.amount <= in_usd(cost));
            }
            Err(_) => assert!(price.amount > in_usd(MAX_AMOUNT.into())),
        }
    }
    Some(())
}

/// A file of tokens that is accepted gives nothing to a secret that is not in it, and an error quotes no secret.
pub fn tokens(bytes: &[u8]) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    match Tokens::parse(text) {
        Ok(tokens) => {
            let other = [bytes, b"0"].concat();
            let denied = tokens.authorize(Some(&other), &[Grant::Admin], "default");
            assert_eq!(denied, Err(Denied::Unknown));
            Some(())
        }
        Err(why) => {
            let mut secrets = text.split_whitespace().filter(|word| word.len() >= 32);
            assert!(!secrets.any(|secret| why.contains(secret)), "{why}");
            None
        }
    }
}

/// What a person types into the command or the console. Each kind that accepts it prints it as the same value.
pub fn typed(bytes: &[u8]) -> Option<()> {
    fn reads_back<T: FromStr<Err: Debug> + Display>(text: &str) -> bool {
        let Ok(printed) = text.parse::<T>().map(|value| value.to_string()) else {
            return false;
        };
        assert_eq!(printed.parse::<T>().unwrap().to_string(), printed);
        true
    }
    let text = str::from_utf8(bytes).ok()?;
    let accepted = [
        reads_back::<Amount>(text),
        reads_back::<Expires>(text),
        reads_back::<Json>(text),
        reads_back::<Month>(text),
        reads_back::<Percent>(text),
        reads_back::<Period>(text),
        weir_words::parse_amounts(text.split(' ')).is_ok(),
    ];
    accepted.contains(&true).then_some(())
}

/// A file of saved stream records, as `weir repair-usage` reads it.
pub fn saved(bytes: &[u8]) -> Option<()> {
    Delivery::from_saved(bytes).ok().map(drop)
}

/// Reads `CRON|ZONE|MILLISECONDS`. The searches lie on either side of that instant, and agree with each other.
pub fn cron(bytes: &[u8]) -> Option<()> {
    let mut parts = str::from_utf8(bytes).ok()?.split('|');
    let cron: Cron = parts.next()?.parse().ok()?;
    let zone: Zone = parts.next()?.parse().ok()?;
    let at = Time::from_millis(parts.next()?.parse().ok()?);
    let last = cron.last_by(at, &zone);
    let next = cron.next_after(at, &zone);
    assert!(last.is_none_or(|last| last <= at), "{last:?} is after {at}");
    if let Some(next) = next {
        assert!(next > at, "{next} is not after {at}");
        assert_eq!(cron.last_by(next, &zone), Some(next));
    }
    Some(())
}
