//! Room on disk.

use std::fs::{self, File};
use std::io;

/// A temporary file that is removed at once, so nothing is left behind however the command ends.
pub fn nameless_file() -> io::Result<File> {
    let path = std::env::temp_dir().join(format!("weir-{:032x}", fastrand::u128(..)));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options
        .read(true)
        .write(true)
        .create_new(true)
        .open(&path)?;
    fs::remove_file(path)?;
    Ok(file)
}
