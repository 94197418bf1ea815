//! The signals that ask a server to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlShutdown, ctrl_c, ctrl_shutdown};

/// Catches them from when it is made, so that none is missed between two waits.
#[cfg(unix)]
pub struct StopSignals(Signal, Signal);
#[cfg(windows)]
pub struct StopSignals(CtrlShutdown, CtrlC);

impl StopSignals {
    #[cfg(unix)]
    pub fn new() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self(terminate, signal(SignalKind::interrupt())?))
    }

    #[cfg(windows)]
    pub fn new() -> io::Result<Self> {
        Ok(Self(ctrl_shutdown()?, ctrl_c()?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
