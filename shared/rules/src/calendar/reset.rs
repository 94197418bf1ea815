//! The periods of a quota that follows the calendar.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cron::Cron;
use super::zone::{Zone, between};
use crate::value::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reset {
    /// On the entity's billing day.
    Billing,
    /// One endless period.
    Never,
    #[serde(untagged)]
    Cron(Cron),
    #[serde(untagged)]
    Crons(Vec<Cron>),
}

/// The day of the month on which an entity's `billing` quotas reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("required" = [])))]
pub struct Billing {
    /// From 1 to 31, and by default 1. A shorter month uses its last day.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 31)))]
    pub day: u8,
    /// By default UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tz: Option<Zone>,
}

impl Default for Billing {
    fn default() -> Self {
        Self { day: 1, tz: None }
    }
}

impl Reset {
    pub fn crons(&self) -> &[Cron] {
        match self {
            Self::Billing | Self::Never => &[],
            Self::Cron(cron) => std::slice::from_ref(cron),
            Self::Crons(crons) => crons,
        }
    }

    pub(crate) fn period_at(&self, at: Time, zone: &Zone, billing: &Billing) -> Range<Time> {
        if *self == Self::Billing {
            return billing.period_at(at);
        }
        let crons = self.crons().iter();
        let edges = crons.flat_map(|cron| [cron.last_by(at, zone), cron.next_after(at, zone)]);
        between(edges.flatten(), at)
    }
}

impl Billing {
    /// The billing period that holds `at`.
    pub fn period_at(&self, at: Time) -> Range<Time> {
        between(self.edges_around(at), at)
    }

    fn edges_around(&self, at: Time) -> impl Iterator<Item = Time> {
        let zone = self.tz.clone().unwrap_or_default();
        let this_month = zone.local(at).date().first_of_month();
        (-1..=2).filter_map(move |months| {
            let month = this_month
                .checked_add(jiff::Span::new().months(months))
                .ok()?;
            let day = month
                .with()
                .day((self.day.clamp(1, 31) as i8).min(month.days_in_month()))
                .build()
                .ok()?;
            Some(zone.reaches(day.into()))
        })
    }
}
