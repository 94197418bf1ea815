//! Reading the usage of every share, in few calls.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use weir_api::{Route, UsageQuery, UsageRow, UsageWindow};
use weir_rules::{Billing, Id, Time};

use crate::shares::Billed;
use crate::source::{Failure, Pages, Source};
use crate::spool::{Row, Spool};

/// Entities that share a span are read with the whole namespace, if there are this many,
/// and the namespace has at most so many records for each of them.
const MANY: usize = 50;
const RECORDS_FOR_EACH: usize = 10;

const CALLS_AT_ONCE: usize = 8;

/// A start and an end.
type Span = (Time, Time);

/// Each entity, and the customer that pays for it, sorted by entity.
type Payers<'a> = Vec<(&'a Id, &'a Id)>;

/// Fills the spool, and says whether an open period is incomplete. It fails if a closed one is.
pub async fn read(
    source: &dyn Source,
    billed: &Billed<'_>,
    spool: &mut Spool,
) -> Result<bool, Failure> {
    let mut reader = Reader {
        source,
        billed,
        spool,
        behind: false,
    };
    let mut spans = payers_by_span(billed);
    // An entity that never had a record is a customer of its own, and is only found by its usage.
    let month = billed.period.of(&Billing::default(), billed.now);
    if billed.customer.is_none() && month.start <= billed.now {
        let span = (month.start, month.end);
        let payers = spans.remove(&span).unwrap_or_default();
        reader.together(span, &payers, true).await?;
    }
    let enough = MANY.max(billed.family.record_count() / RECORDS_FOR_EACH);
    let mut few = vec![];
    for (span, payers) in spans {
        if payers.len() >= enough {
            reader.together(span, &payers, false).await?;
        } else {
            few.extend(payers.into_iter().map(|payer| (span, payer)));
        }
    }
    reader.one_by_one(few).await?;
    Ok(reader.behind)
}

fn payers_by_span<'a>(billed: &Billed<'a>) -> BTreeMap<Span, Payers<'a>> {
    let mut spans = BTreeMap::<Span, Payers>::new();
    for entity in billed.family.members().chain(billed.customer) {
        for share in billed.shares_of(entity) {
            let payers = spans.entry((share.span.start, share.span.end));
            payers.or_default().push((entity, share.customer));
        }
    }
    for payers in spans.values_mut() {
        payers.sort();
        payers.dedup();
    }
    spans
}

struct Reader<'a> {
    source: &'a dyn Source,
    billed: &'a Billed<'a>,
    spool: &'a mut Spool,
    behind: bool,
}

impl Reader<'_> {
    async fn together(
        &mut self,
        span: Span,
        payers: &Payers<'_>,
        with_strangers: bool,
    ) -> Result<(), Failure> {
        let mut pages = pages(self.source, None, span)?;
        while let Some(rows) = pages.next::<UsageRow>().await? {
            for row in rows {
                let customer = match payers.binary_search_by_key(&&row.entity, |payer| payer.0) {
                    Ok(found) => payers[found].1.clone(),
                    Err(_) if with_strangers && !self.billed.family.knows(&row.entity) => {
                        row.entity.clone()
                    }
                    Err(_) => continue,
                };
                self.keep(&customer, span, row)?;
            }
        }
        if pages.is_incomplete() {
            if with_strangers {
                self.note_behind(span.1)?;
            }
            for (_, customer) in payers {
                self.note_behind(self.billed.period_of(customer).end)?;
            }
        }
        Ok(())
    }

    async fn one_by_one(&mut self, shares: Vec<(Span, (&Id, &Id))>) -> Result<(), Failure> {
        let source = self.source;
        let reads = shares
            .into_iter()
            .map(|(span, (entity, customer))| async move {
                let mut pages = pages(source, Some(entity), span)?;
                let mut rows = Vec::<UsageRow>::new();
                while let Some(page) = pages.next().await? {
                    rows.extend(page);
                }
                Ok::<_, Failure>((customer, span, rows, pages.is_incomplete()))
            });
        // With a closure in the stream's type, the compiler cannot tell that this future is `Send`.
        let mut reads = stream::iter(Vec::from_iter(reads)).buffer_unordered(CALLS_AT_ONCE);
        while let Some(read) = reads.next().await {
            let (customer, span, rows, is_incomplete) = read?;
            if is_incomplete {
                self.note_behind(self.billed.period_of(customer).end)?;
            }
            for row in rows {
                self.keep(customer, span, row)?;
            }
        }
        Ok(())
    }

    fn keep(&mut self, customer: &Id, (from, to): Span, row: UsageRow) -> Result<(), Failure> {
        self.source.count_row();
        if row.direct.is_empty() {
            return Ok(());
        }
        let row = Row {
            entity: row.entity,
            resource: row.resource,
            from,
            to,
            amounts: row.direct,
        };
        self.spool.add(customer, &row)
    }

    fn note_behind(&mut self, period_end: Time) -> Result<(), String> {
        self.behind = true;
        if self.billed.now < period_end {
            return Ok(());
        }
        Err(format!(
            "the period that ended at {:.0} is incomplete.\n\
             Its usage is still being counted: try again when the aggregator has caught up.",
            period_end.timestamp()
        ))
    }
}

fn pages<'a>(
    source: &'a dyn Source,
    entity: Option<&Id>,
    span: Span,
) -> Result<Pages<'a>, Failure> {
    let query = UsageQuery {
        entity: entity.cloned(),
        window: UsageWindow::Total,
        from: Some(span.0),
        to: Some(span.1),
        ..UsageQuery::default()
    };
    Pages::new(source, Route::Usage, &query)
}
