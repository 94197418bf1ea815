//! The counters of limits whose charges lapse, in one map attribute.
//!
//! A key is the limit's position, `h` for held or `f` for freed, and in hexadecimal how long after the generation's
//! number it lapses, that being a time too. A map can be replaced whole by a writer that has not seen it, which separate attributes could not.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::AttributeValue;
use weir_rules::{Generation, Lapse, LapseStep, State, Time};

use crate::StoreError;
use crate::expression::Update;
use crate::item::{Attributes, Item, number};

const LAPSES: &str = "lapses";

fn key(limit: usize, counter: char, at: Time, generation: Generation) -> String {
    format!("{limit}{counter}{:x}", at.millis().wrapping_sub(generation))
}

pub(super) fn decode(
    item: &Item,
    generation: Generation,
) -> Result<BTreeMap<usize, Vec<Lapse>>, StoreError> {
    let corrupt = || StoreError::Corrupt(format!("its {LAPSES:?} is malformed"));
    let Some(map) = item.get(LAPSES) else {
        return Ok(BTreeMap::new());
    };
    let map = map.as_m().map_err(|_| corrupt())?;
    let mut lapses = BTreeMap::<(usize, Time), Lapse>::new();
    for name in map.keys() {
        let (limit, offset) = name.split_once(['h', 'f']).ok_or_else(corrupt)?;
        let offset = u64::from_str_radix(offset, 16).map_err(|_| corrupt())?;
        let at = Time::from_millis(generation.wrapping_add(offset as i64));
        let lapse = lapses
            .entry((limit.parse().map_err(|_| corrupt())?, at))
            .or_insert(Lapse {
                at,
                ..Lapse::default()
            });
        let counter = if name[limit.len()..].starts_with('h') {
            &mut lapse.held
        } else {
            &mut lapse.freed
        };
        *counter = map.required(name)?;
    }
    let mut by_limit = BTreeMap::<usize, Vec<Lapse>>::new();
    for ((limit, _), lapse) in lapses {
        by_limit.entry(limit).or_default().push(lapse);
    }
    Ok(by_limit)
}

pub(super) fn replace(update: &mut Update, state: &State) {
    let mut map = Item::new();
    for (limit, lapses) in &state.lapses {
        for Lapse { at, held, freed } in lapses {
            for (counter, ticks) in [('h', held), ('f', freed)]
                .into_iter()
                .filter(|(_, ticks)| **ticks != 0)
            {
                map.insert(
                    key(*limit, counter, *at, state.terms.generation),
                    number(ticks),
                );
            }
        }
    }
    update.set_or_remove(
        LAPSES,
        state.terms.lapses().then_some(AttributeValue::M(map)),
    );
}

pub(super) fn change(
    update: &mut Update,
    generation: Generation,
    limit: usize,
    at: Time,
    step: LapseStep,
) {
    let held = key(limit, 'h', at, generation);
    let freed = key(limit, 'f', at, generation);
    match step {
        LapseStep::Hold(ticks) => update.add_within(LAPSES, &held, ticks),
        LapseStep::Free(ticks) => update.add_within(LAPSES, &freed, ticks),
        LapseStep::Drop(lapse) => {
            update.remove_within(LAPSES, &held, Some(lapse.held));
            if lapse.freed != 0 {
                update.remove_within(LAPSES, &freed, None);
            }
        }
    }
}
