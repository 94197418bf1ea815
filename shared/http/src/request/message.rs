//! Turns serde's complaint about a body or a query into a message for the caller.

use std::fmt::Display;

use weir_rules::Invalid;

/// How many characters are kept at each end of a long text. serde puts what it expected last.
const KEPT: usize = 120;

/// Names the field, or `whole` if the fault is in none.
pub(super) fn naming_field(
    whole: &str,
    error: serde_path_to_error::Error<impl Display>,
) -> Invalid {
    let field = match error.path().iter().next() {
        Some(_) => error.path().to_string(),
        None => whole.into(),
    };
    let cause = error.inner().to_string();
    Invalid(format!("{}: {}", printable(&field), printable(&cause)))
}

/// serde quotes the caller's text as it came, however long, and with any control characters.
fn printable(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    if characters.len() > 2 * KEPT {
        characters.splice(KEPT..characters.len() - KEPT, "...".chars());
    }
    let escaped = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    characters.into_iter().map(escaped).collect()
}
