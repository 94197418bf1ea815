/// Whatever stops a benchmark. It is only ever printed.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
