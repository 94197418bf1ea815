//! The paths by which mistakes and changes name a key.

/// The path of `key` inside `parent`: `limits.rpm`, or `entities["a.b"]` where a bare key could mislead.
pub fn path_to(parent: &str, key: &str) -> String {
    let bare = !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-:/@".contains(c));
    // No id is longer, so only a mistaken key is cut.
    let key = &key[..key.floor_char_boundary(256)];
    match (bare, parent) {
        (true, "") => key.into(),
        (true, _) => format!("{parent}.{key}"),
        (false, _) => format!("{parent}[{key:?}]"),
    }
}
