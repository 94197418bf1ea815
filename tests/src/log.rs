//! The lines that a function would print.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Once;

use serde_json::Value;

tokio::task_local! {
    static LINES: RefCell<Vec<Value>>;
}

/// What `work` gives, and the lines that it logs.
pub async fn logged<T>(work: impl Future<Output = T>) -> (T, Vec<Value>) {
    // One subscriber serves all tests. `tracing` caches for the whole process whether an event is wanted, so with
    // a subscriber for each, a test that has none could silence the others.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| weir_logging::install(weir_logging::ALL_CRATES, || TaskLog));
    let work = async { (work.await, LINES.with(RefCell::take)) };
    LINES.scope(RefCell::default(), work).await
}

/// Gives each line to the task that logs it, if that is inside [`logged`].
struct TaskLog;

impl Write for TaskLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = LINES.try_with(|lines| {
            let line = bytes.strip_suffix(b"\n").expect("a line is written whole");
            assert!(!line.contains(&b'\n'));
            let line = serde_json::from_slice(line).expect("a line is JSON");
            lines.borrow_mut().push(line);
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
