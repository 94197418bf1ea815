//! Bytes as editors save them, to text.

use rlsp_yaml_parser::encoding;

use crate::mistake::{Mistake, Position};

/// The most bytes in a policy: as written, with its aliases expanded, and as JSON.
pub const MAX_BYTES: usize = 4 << 20;

/// Decodes by YAML 1.2's rule: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    if bytes.len() > MAX_BYTES {
        return Err(Position::START.mistake("the file has more than 4 MiB"));
    }
    let text = encoding::decode(bytes).map_err(|cause| {
        Position::START.mistake(format_args!(
            "the file is not valid Unicode text ({cause}): save it as UTF-8"
        ))
    })?;
    // A YAML parser may take a NUL for the end of the file.
    match text.split_once('\0') {
        Some((before, _)) => {
            Err(Position::after(before).mistake("this is a NUL character: save the file as UTF-8"))
        }
        None => Ok(text),
    }
}

/// The lines that mistakes count, for showing them. A file that cannot be decoded has none.
pub fn source_lines(bytes: &[u8]) -> Vec<String> {
    let Ok(text) = encoding::decode(bytes) else {
        return vec![];
    };
    encoding::normalize_line_breaks(text)
        .split('\n')
        .map(String::from)
        .collect()
}
