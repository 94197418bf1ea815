//! Bytes as editors save them, to text.

use crate::{MAX_BYTES, Mistake, mistake::Place};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    if bytes.len() > MAX_BYTES {
        return Err(Place::START.mistake("the file has more than 4 MiB"));
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] | rest @ [1..=255, 0, ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] | rest @ [0, 1..=255, ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => utf8(rest),
    }?;
    // A YAML parser may take a NUL for the end of the file.
    match text.split_once('\0') {
        Some((before, _)) => {
            Err(after(before).mistake("this is a NUL character: save the file as UTF-8"))
        }
        None => Ok(text),
    }
}

/// The lines that mistakes count, for showing them. What cannot be decoded is replaced.
pub fn source_lines(bytes: &[u8]) -> Vec<String> {
    let text = decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .split(['\n', '\r'])
        .map(String::from)
        .collect()
}

fn utf8(bytes: &[u8]) -> Result<String, Mistake> {
    let Some(chunk) = bytes.utf8_chunks().next() else {
        return Ok(String::new());
    };
    match chunk.invalid() {
        [] => Ok(chunk.valid().into()),
        [byte, ..] => Err(after(chunk.valid()).mistake(format!(
            "byte {byte:#04x} is not UTF-8: save the file as UTF-8"
        ))),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Mistake> {
    let broken =
        |text: &str| after(text).mistake("this is half a UTF-16 character: save the file as UTF-8");
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if odd.is_empty() {
        Ok(text)
    } else {
        Err(broken(&text))
    }
}

/// The place that follows this text.
fn after(text: &str) -> Place {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    Place {
        line: text.matches('\n').count() + 1,
        column: last_line.chars().count() + 1,
    }
}
