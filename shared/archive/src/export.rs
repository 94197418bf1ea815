//! An export: scan, catch up with what administrators did meanwhile, then write each bucket as a whole.
//!
//! The scan is sorted on disk, which brings a bucket's items together and lets a later reading replace an earlier one.

use std::io::{self, Write};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_api::Action;
use weir_limiter::Clock;
use weir_rules::{Namespace, Time};
use weir_store::{Changes, Gate, Order, Patience, Portable, Read, Store, persisting};

use crate::error::Error;
use crate::file::{Header, VERSION, Writer};
use crate::sorter::{Sorted, Sorter};
use crate::tally::Tally;

/// How much of the scan is sorted in memory at a time.
const RUN_BYTES: usize = 8 << 20;

/// How often the scan starts, if applies or erasures keep spoiling it.
const ATTEMPTS: usize = 3;

/// How many seconds an apply that is under way gets to finish.
const APPLY_SECONDS: usize = 30;

/// Each round takes in the changes made during the last, so they soon get short. Steady edits may never leave one empty.
const ROUNDS: usize = 20;

/// How many buckets are read again at once.
const CONCURRENCY: u32 = 16;

/// The changes whose audit entries name all that they wrote.
const NARROW: [Action; 8] = [
    Action::PutEntity,
    Action::PatchEntity,
    Action::DeleteEntity,
    Action::Block,
    Action::Unblock,
    Action::Reset,
    Action::TopUp,
    Action::RotateKey,
];

#[derive(Clone, Debug)]
pub struct Exported {
    pub header: Header,
    pub tally: Tally,
    /// How many buckets have usage that the stream had not placed in time. It is booked at their last write.
    pub estimated: u64,
}

/// Writes nothing until the scan is over. `progress` is told what has been done, and to how many items so far.
pub async fn export(
    store: &Store,
    clock: &dyn Clock,
    namespace: &Namespace,
    to: impl Write,
    progress: impl Fn(&'static str, u64),
) -> Result<Exported, Error> {
    for _ in 0..ATTEMPTS {
        if let Some((header, readings)) = read(store, clock, namespace, &progress).await? {
            return write(store, header, readings, to, &progress).await;
        }
    }
    Err(Error::Unsettled(namespace.clone()))
}

/// Every reading of an item, as `GROUP\0MEMBER\0NUMBER\0JSON`. The JSON is `null` if the item was not there.
struct Readings {
    sorter: Sorter,
    count: u64,
}

impl Readings {
    fn add(&mut self, Order { group, member }: Order, item: Option<Portable>) -> io::Result<()> {
        self.count += 1;
        let json = serde_json::to_string(&item)?;
        self.sorter
            .add(format!("{group}\0{member}\0{:016x}\0{json}", self.count))
    }
}

/// The last reading of each item of the next group, or `None` after the last group.
fn next_group(sorted: &mut Sorted) -> io::Result<Option<Vec<Portable>>> {
    let Some(first) = sorted.next_if(|_| true)? else {
        return Ok(None);
    };
    let group = first.split('\0').next().unwrap_or_default().to_owned();
    let mut lines = vec![first];
    while let Some(line) = sorted.next_if(|line| line.split('\0').next() == Some(&group))? {
        lines.push(line);
    }
    let mut items = vec![];
    for readings in lines.chunk_by(|a, b| a.split('\0').nth(1) == b.split('\0').nth(1)) {
        let json = readings.last().and_then(|line| line.rsplit('\0').next());
        items.extend(serde_json::from_str::<Option<Portable>>(
            json.unwrap_or_default(),
        )?);
    }
    Ok(Some(items))
}

/// `None` if a change that may have written anywhere has spoilt the scan.
async fn read(
    store: &Store,
    clock: &dyn Clock,
    namespace: &Namespace,
    progress: &impl Fn(&'static str, u64),
) -> Result<Option<(Header, Sorted)>, Error> {
    if store
        .import(namespace)
        .await?
        .is_some_and(|import| !import.is_finished)
    {
        return Err(Error::Importing(namespace.clone()));
    }
    if store.is_erasing(namespace, None).await? {
        return Err(Error::Deleting(namespace.clone()));
    }
    let policy = settled_policy(store, namespace).await?;
    let started_at = clock.now();
    let mut changes = Changes::from_now(store, namespace, started_at).await?;
    let mut readings = Readings {
        sorter: Sorter::new(RUN_BYTES).map_err(Error::Temporary)?,
        count: 0,
    };
    let mut scan = store.scan(namespace);
    while let Some(page) = scan.next_page().await? {
        for item in page {
            if let Some(portable) = Portable::of(&item)? {
                readings
                    .add(Order::of(&item)?, Some(portable))
                    .map_err(Error::Temporary)?;
            }
        }
        progress("Read", readings.count);
    }
    if readings.count == 0 {
        return Err(Error::Empty(namespace.clone()));
    }
    let Some(read_at) = catch_up(&mut changes, &mut readings, clock).await? else {
        return Ok(None);
    };
    if policy_state(store, namespace).await?.as_ref() != Some(&policy)
        || store.is_erasing(namespace, None).await?
    {
        return Ok(None);
    }
    let header = Header {
        weir_export: VERSION,
        namespace: namespace.clone(),
        revision: policy.0,
        started_at,
        read_at,
    };
    Ok(Some((
        header,
        readings.sorter.sorted().map_err(Error::Temporary)?,
    )))
}

/// Reads again what has been changed since the scan began, and gives the time up to which it has. `None` if it cannot.
async fn catch_up(
    changes: &mut Changes<'_>,
    readings: &mut Readings,
    clock: &dyn Clock,
) -> Result<Option<Time>, Error> {
    let is_narrow = |action: &str| action.parse().is_ok_and(|action| NARROW.contains(&action));
    let mut read_at = clock.now();
    for _ in 0..ROUNDS {
        read_at = clock.now();
        let news = changes.news().await?;
        if news.is_empty() {
            break;
        }
        if !news.iter().all(|change| is_narrow(&change.action)) {
            return Ok(None);
        }
        for some in news.chunks(100) {
            for (order, item) in changes.read_again(some).await? {
                readings.add(order, item).map_err(Error::Temporary)?;
            }
        }
    }
    Ok(Some(read_at))
}

/// The revision and the gate, unless an apply is writing entities.
async fn policy_state(store: &Store, namespace: &Namespace) -> Result<Option<(u64, Gate)>, Error> {
    let head = persisting(|| store.head(namespace, Read::Consistent)).await?;
    let gate = persisting(|| store.gate(namespace)).await?;
    Ok((!head.applying && gate.published().is_none()).then_some((head.revision, gate)))
}

async fn settled_policy(store: &Store, namespace: &Namespace) -> Result<(u64, Gate), Error> {
    for _ in 0..APPLY_SECONDS {
        if let Some(state) = policy_state(store, namespace).await? {
            return Ok(state);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Err(Error::Applying(namespace.clone()))
}

async fn write(
    store: &Store,
    header: Header,
    mut sorted: Sorted,
    to: impl Write,
    progress: &impl Fn(&'static str, u64),
) -> Result<Exported, Error> {
    let mut writer = Writer::new(to, &header).map_err(Error::Output)?;
    let (mut tally, mut estimated) = (Tally::default(), 0);
    let patience = Patience::for_buckets(CONCURRENCY);
    let (namespace, now, patience) = (&header.namespace, header.read_at, &patience);
    let groups = std::iter::from_fn(|| next_group(&mut sorted).transpose());
    let mut wholes = stream::iter(groups)
        .map(|group| async move {
            let group = group.map_err(Error::Temporary)?;
            Ok::<_, Error>(store.whole_bucket(namespace, group, now, patience).await?)
        })
        .buffered(CONCURRENCY as usize);
    while let Some(whole) = wholes.try_next().await? {
        estimated += u64::from(whole.is_estimated);
        for item in &whole.items {
            // Better to fail now than on the day that the file is needed.
            item.placed_in(namespace)?;
            writer.add(item).map_err(Error::Output)?;
            tally.add(item);
        }
        progress("Wrote", tally.items);
    }
    writer.finish().map_err(Error::Output)?;
    Ok(Exported {
        header: header.clone(),
        tally,
        estimated,
    })
}
