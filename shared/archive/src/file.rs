//! The file: a header, a line for each item, and a last line with their count and the digest of all before it.

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_rules::{Namespace, Time};
use weir_store::{Portable, StoreError};

use crate::error::Error;

/// Rises whenever a release writes what an earlier one would import wrongly.
pub(crate) const VERSION: u64 = 1;

/// An item is at most 400 KB, and JSON can take six bytes for one.
const MAX_LINE: u64 = 3 << 20;

/// The first line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The version of the file's format.
    pub weir_export: u64,
    pub namespace: Namespace,
    /// 0 if no policy was applied.
    pub revision: u64,
    /// Every charge that was answered before this is in the file. A later one may be.
    pub started_at: Time,
    /// The policy, entities, blocks and audit are as they stood at this time.
    pub read_at: Time,
}

#[derive(Deserialize)]
struct Versioned {
    weir_export: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trailer {
    items: u64,
    sha256: String,
}

pub(crate) struct Writer<W> {
    to: W,
    digest: Sha256,
    items: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(to: W, header: &Header) -> io::Result<Self> {
        let mut writer = Self {
            to,
            digest: Sha256::new(),
            items: 0,
        };
        writer.line(header)?;
        Ok(writer)
    }

    pub fn add(&mut self, item: &Portable) -> io::Result<()> {
        self.items += 1;
        self.line(item)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let sha256 = hex::encode(self.digest.clone().finalize());
        self.line(&Trailer {
            items: self.items,
            sha256,
        })?;
        self.to.flush()
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let line = in_ascii(serde_json::to_string(value)?) + "\n";
        self.digest.update(&line);
        self.to.write_all(line.as_bytes())
    }
}

/// The same JSON in printable ASCII, so that a terminal obeys nothing in it.
fn in_ascii(json: String) -> String {
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let units = json.encode_utf16();
    units
        .map(|unit| match u8::try_from(unit) {
            Ok(byte) if byte < 0x7f => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        })
        .collect()
}

/// Checks a whole file, and gives its header and digest. `each` gets the items before the file is known to be whole.
pub fn read(
    mut from: impl BufRead,
    mut each: impl FnMut(Portable) -> Result<(), Error>,
) -> Result<(Header, String), Error> {
    let mut line = vec![];
    next_line(&mut from, &mut line)?;
    let header = header_of(&line)?;
    let mut digest = Sha256::new_with_prefix(&line);
    let mut items = 0;
    let trailer: Trailer = loop {
        next_line(&mut from, &mut line)?;
        let number = items + 2;
        if !line.ends_with(b"\n") && (line.len() as u64) < MAX_LINE {
            return Err(Error::Refused(format!(
                "the export is cut off at line {number}"
            )));
        }
        if line.starts_with(b"{\"items\":") {
            break serde_json::from_slice(&line).map_err(|cause| damaged(number, &cause))?;
        }
        let item: Portable =
            serde_json::from_slice(&line).map_err(|cause| damaged(number, &cause))?;
        match item.placed_in(&header.namespace) {
            Ok(_) => each(item)?,
            Err(StoreError::Corrupt(cause)) => return Err(damaged(number, &cause)),
            Err(other) => return Err(other.into()),
        }
        digest.update(&line);
        items += 1;
    };
    next_line(&mut from, &mut line)?;
    let cause = if trailer.items != items {
        format!(
            "it has {items} items, and its last line says {}",
            trailer.items
        )
    } else if trailer.sha256 != hex::encode(digest.finalize()) {
        "its digest is not the one on its last line".into()
    } else if !line.is_empty() {
        "it goes on after its last line".into()
    } else {
        return Ok((header, trailer.sha256));
    };
    Err(Error::Refused(format!(
        "the export has been altered: {cause}"
    )))
}

/// Leaves `line` empty at the end of the file.
fn next_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> Result<(), Error> {
    line.clear();
    let read = from.take(MAX_LINE).read_until(b'\n', line);
    read.map(drop).map_err(Error::Input)
}

fn header_of(line: &[u8]) -> Result<Header, Error> {
    let cause = match serde_json::from_slice(line) {
        Ok(Versioned {
            weir_export: VERSION,
        }) => {
            return serde_json::from_slice(line).map_err(|cause| damaged(1, &cause));
        }
        Ok(Versioned { weir_export }) => format!(
            "the export has version {weir_export}, and this weir reads version {VERSION}: use a later one"
        ),
        Err(_) if line.is_empty() => "the export is empty".into(),
        Err(_) => "this is not a Weir export, or its first line is damaged".into(),
    };
    Err(Error::Refused(cause))
}

fn damaged(number: u64, cause: &impl ToString) -> Error {
    let cause = cause.to_string();
    Error::Refused(format!(
        "line {number} of the export is damaged: {cause:.300}"
    ))
}
