//! The headers that make a change conditional.

use http::HeaderMap;
use weir_api::header::version_in;

/// The tags that a header such as `If-Match` lists, without their quotes. None if the request lacks it.
pub(super) fn listed_in(headers: &HeaderMap, name: &str) -> Option<Vec<String>> {
    let lines = headers.get_all(name).iter();
    let tags = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
    let tags = tags.map(|tag| version_in(tag.trim()).to_owned());
    headers.contains_key(name).then(|| tags.collect())
}
