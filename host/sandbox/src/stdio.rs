//! A guest's standard output and error. Writes never block and never fail for being many.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use crate::{Interrupt, Outside, Stream};

/// Enough for a panic's message, which comes last.
const TAIL_BYTES: usize = 2 << 10;
const WRITE_BYTES: usize = 1 << 20;

/// What the sandbox itself needs of what a guest printed.
#[derive(Default)]
pub(crate) struct Printed {
    pub(crate) stderr_tail: Vec<u8>,
    pub(crate) output: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("the output is too large")]
pub(crate) struct OutputTooLarge;

#[derive(Clone)]
pub(crate) struct Printer {
    pub(crate) stream: Stream,
    /// For a command's standard output, which is its result and no log: how much there may be.
    pub(crate) capture: Option<usize>,
    pub(crate) outside: Arc<dyn Outside>,
    pub(crate) interrupt: Interrupt,
}

impl Printer {
    fn print(&self, bytes: &[u8]) -> Result<(), OutputTooLarge> {
        if !bytes.is_empty() {
            self.interrupt.note_activity();
        }
        let mut printed = self.interrupt.printed();
        if let Some(most) = self.capture {
            if printed.output.len() + bytes.len() > most {
                return Err(OutputTooLarge);
            }
            printed.output.extend_from_slice(bytes);
            return Ok(());
        }
        if self.stream == Stream::Stderr {
            let tail = &mut printed.stderr_tail;
            tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        }
        self.outside.log(self.stream, bytes);
        Ok(())
    }
}

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

#[wasmtime_wasi::async_trait]
impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

impl AsyncWrite for Printer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.print(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
