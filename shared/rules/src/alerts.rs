//! A quota's thresholds as a bucket stores them, so that a stream record needs no policy to be understood.

use serde::{Deserialize, Serialize};

use crate::kind::{Generation, Standing};
use crate::value::{MAX_PLACES, Name, Threshold, Time, millis, unset};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alerts {
    /// The decimal places of the quota's unit.
    #[serde(rename = "d", default, skip_serializing_if = "unset")]
    pub places: u8,
    #[serde(rename = "w")]
    pub watches: Vec<Watch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch {
    #[serde(rename = "t")]
    pub threshold: Threshold,
    /// Names one chance to fire. It is the generation in which the threshold was armed, or just after.
    #[serde(rename = "a")]
    pub armed: Generation,
    /// The bucket was across before this generation's first charge.
    #[serde(rename = "p", default, skip_serializing_if = "unset")]
    pub passed: bool,
}

impl Watch {
    pub fn is_across(&self, standing: Standing, places: u8) -> bool {
        let Standing { had, left } = standing;
        match self.threshold {
            Threshold::Used(percent) => percent.is_reached(had.saturating_sub(left), had),
            Threshold::Below(amount) => amount.steps(places).is_some_and(|steps| left < steps),
        }
    }
}

impl Alerts {
    /// A generation's thresholds. Those that the same period had `before` are not armed anew.
    pub fn start(
        thresholds: Vec<Threshold>,
        places: u8,
        before: Option<&Self>,
        generation: Generation,
    ) -> Option<Box<Self>> {
        let watch = |threshold: Threshold| {
            let mut earlier = before.iter().flat_map(|before| &before.watches);
            let same = earlier.find(|watch| watch.threshold == threshold);
            Watch {
                threshold,
                armed: same.map_or(generation, |watch| watch.armed),
                passed: false,
            }
        };
        let watches = Vec::from_iter(thresholds.into_iter().map(watch));
        (!watches.is_empty()).then(|| Box::new(Self { places, watches }))
    }

    /// Takes note of a change that was no charge, and so fires nothing.
    pub fn note(&mut self, standing: Standing) {
        for watch in &mut self.watches {
            watch.passed = watch.is_across(standing, self.places);
        }
    }

    /// Lets each threshold that the bucket is short of fire once more.
    pub fn arm(&mut self, generation: Generation) {
        for watch in self.watches.iter_mut().filter(|watch| !watch.passed) {
            // Credit is added before the roll, in a generation for which the threshold may have fired.
            watch.armed = generation.max(watch.armed.saturating_add(1));
        }
    }
}

/// One chance for a threshold of a bucket to fire. However often it is found crossed, it is one alert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    #[serde(rename = "n")]
    pub limit: Name,
    #[serde(rename = "t")]
    pub threshold: Threshold,
    #[serde(rename = "a")]
    pub(crate) armed: Generation,
}

/// A threshold that charges took a whole bucket across.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crossing {
    #[serde(rename = "t")]
    pub trigger: Trigger,
    #[serde(rename = "a", with = "millis")]
    pub at: Time,
    /// Orders a bucket's crossings within a millisecond: the generation, and the threshold's position.
    #[serde(rename = "o")]
    pub order: (Generation, usize),
    #[serde(rename = "u")]
    pub unit: Name,
    /// The decimal places of `remaining` and `capacity`, which are in steps.
    #[serde(rename = "d", default, skip_serializing_if = "unset")]
    pub places: u8,
    #[serde(rename = "r")]
    pub remaining: i128,
    #[serde(rename = "c")]
    pub capacity: u64,
    #[serde(rename = "e", with = "millis::optional")]
    pub resets_at: Option<Time>,
}

impl Crossing {
    /// Whether its amounts can be shown. What Weir wrote always can.
    pub fn is_sound(&self) -> bool {
        self.places <= MAX_PLACES
    }
}
