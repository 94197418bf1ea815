//! The aggregator's care of buckets. It keeps requests at one write, and no promise depends on it.

use futures_util::future::try_join;
use weir_store::{Place, Read, Stored};

use crate::{Error, Limiter, bucket::Bucket, call::Call};

/// What a batch of stream records showed of one bucket item.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub place: Place,
    /// The item after its last charge in the batch.
    pub item: Stored,
}

impl Limiter {
    /// Does what the sightings of one bucket call for. They only prompt a look: what is done goes by the table,
    /// so old or repeated records change nothing.
    pub async fn tend(&self, sightings: &[Sighting]) -> Result<(), Error> {
        let call = Call::new(self);
        let Some(due) = sightings.iter().find(|seen| seen.item.state.terms.until <= call.now) else { return Ok(()) };
        let id = &due.place.bucket;
        call.run(async {
            let (policy, entity) =
                try_join(call.policy(&id.namespace, Read::Eventual), call.entity(id, Read::Eventual)).await?;
            let limits = policy.value.policy.limits(entity.value.record.as_ref(), &id.resource);
            let mut bucket = Bucket::new(&call, id.clone(), limits);
            bucket.read(Read::Consistent).await?;
            bucket.pass_edge().await
        })
        .await
    }
}
