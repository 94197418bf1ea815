//! Making an edit depend on the record that its editor saw.

use weir_rules::Entity;

/// It changes whenever the record does.
pub fn record_digest(record: &Entity) -> String {
    weir_store::digest(record)
}

/// HTTP's `If-Match` and `If-None-Match`, as lists of digests in which `*` stands for any record.
#[derive(Clone, Debug, Default)]
pub struct Precondition {
    pub one_of: Option<Vec<String>>,
    pub none_of: Option<Vec<String>>,
}

impl Precondition {
    pub(super) fn holds(&self, record: Option<&Entity>) -> bool {
        let is_among = |listed: &Vec<String>| {
            let digest = record.map(record_digest);
            digest.is_some_and(|digest| listed.iter().any(|one| one == "*" || *one == digest))
        };
        self.one_of.as_ref().is_none_or(is_among) && !self.none_of.as_ref().is_some_and(is_among)
    }
}
