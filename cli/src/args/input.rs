//! Files that a command is given.

use std::{fs::File, io::Read, path::Path};

use crate::exit::Failure;

/// `-` is standard input. It stops one byte past `most`, which is enough for whoever reads it to refuse it.
pub fn read(path: &Path, most: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = vec![];
    let mut read = |from: &mut dyn Read| from.take(most as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == "-" {
        read(&mut std::io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.map_err(|error| format!("cannot read {path:?}: {error}"))?;
    Ok(bytes)
}
