//! An explanation in plain words.

use weir_rules::{Amounts, Name, PriceList, Quantity, Request, places_of};

use super::facts::{Explanation, ReachedBucket};
use super::{bucket, verdict};
use crate::numbers::grouped;
use crate::passage::Passage;

const PENDING: &str = "A recent change has not reached the instance that answered. Ask again once its cache refreshes.";

/// Each bucket, each block, and last the decision.
pub fn passages(explanation: &Explanation) -> Vec<Passage> {
    let mut passages = vec![];
    for reached in &explanation.buckets {
        let mut passage = bucket::passage(reached);
        let mut naming = explanation
            .requests
            .iter()
            .filter(|request| reached.is(&request.entity, &request.resource))
            .peekable();
        if naming.peek().is_some() {
            passage = passage.with(bucket::prices(&reached.bucket));
        }
        passages.push(passage.with(naming.filter_map(|request| cost(request, reached))));
    }
    for block in &explanation.blocks {
        passages.push(format!("Block: {block}").into());
    }
    passages.push(verdict::passage(explanation));
    passages.extend(explanation.is_change_pending().then(|| PENDING.into()));
    passages
}

/// What a request comes to at its bucket's prices, unless that is nothing.
fn cost(request: &Request, reached: &ReachedBucket) -> Option<String> {
    let rules = &reached.bucket.rules;
    let places = |unit: &Name| places_of(&rules.decimals, unit);
    let sent: Amounts = request
        .consume
        .iter()
        .map(|(unit, quantity)| Some((unit.clone(), quantity.amount(places(unit)).ok()?)))
        .collect::<Option<_>>()?;
    let charged = PriceList(rules.prices.clone())
        .add_to(&sent, &rules.decimals)
        .ok()?;
    let priced = charged
        .iter()
        .filter(|(unit, steps)| sent.get(*unit) != Some(steps));
    let sums = Vec::from_iter(priced.map(|(unit, steps)| {
        let sum = Quantity::of_steps((*steps).into(), places(unit));
        format!("{} {unit}", grouped(sum))
    }));
    (!sums.is_empty()).then(|| format!("the request comes to {}", sums.join(" and ")))
}
