//! The steps of a statement, in order.

use std::io::{self, Write};

use weir_rules::{Id, Time};

use crate::family::Family;
use crate::period::Period;
use crate::shares::Billed;
use crate::sheet::{self, Format, Heading};
use crate::source::{Failure, Source};
use crate::spool::Spool;
use crate::units::Units;
use crate::{gather, history};

/// One period's statements, read and ready to be written.
pub struct Statements {
    pub units: Units,
    /// Whether an open period's usage is still being counted.
    pub is_behind: bool,
    family: Family,
    customer: Option<Id>,
    period: Period,
    now: Time,
    spool: Spool,
}

impl Statements {
    /// The customer's, or every top-level entity's. It fails if a closed period is incomplete.
    pub async fn read(
        source: &dyn Source,
        customer: Option<&Id>,
        period: Period,
        now: Time,
    ) -> Result<Self, Failure> {
        let mut units = Units::of_policy(source).await?;
        let mut family = Family::read(source, &mut units).await?;
        let since = period.earliest_start(&family, customer, now)?;
        history::read(source, &mut family, since).await?;
        let billed = Billed {
            family: &family,
            customer,
            period,
            now,
        };
        let mut spool = Spool::new()?;
        let is_behind = gather::read(source, &billed, &mut spool).await?;
        Ok(Self {
            units,
            is_behind,
            family,
            customer: customer.cloned(),
            period,
            now,
            spool,
        })
    }

    /// The customer, if it has no record and no usage in the period.
    pub fn stranger(&self) -> Option<&Id> {
        let customer = self.customer.as_ref();
        customer.filter(|id| !self.family.knows(id) && self.spool.is_empty())
    }

    pub fn write(self, format: &mut dyn Format, out: &mut impl Write) -> io::Result<()> {
        let billed = Billed {
            family: &self.family,
            customer: self.customer.as_ref(),
            period: self.period,
            now: self.now,
        };
        let mut sorted = self.spool.sort(billed.always_listed())?;
        out.write_all(format.start().as_bytes())?;
        while let Some((customer, rows)) = sorted.next_customer() {
            let period = billed.period_of(&customer);
            let open = self.now < period.end;
            let heading = Heading {
                name: self.family.name(&customer),
                zone: self.family.billing(&customer).tz.unwrap_or_default(),
                customer: &customer,
                period,
                open,
                complete: !(open && self.is_behind),
            };
            sheet::write(&heading, rows, &self.units, format, out)?;
        }
        out.write_all(format.end().as_bytes())?;
        out.flush()
    }
}
