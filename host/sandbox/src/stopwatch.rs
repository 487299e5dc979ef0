//! How much processor time a stretch of a guest takes. A thread's clock costs a system call, which is as much as
//! many stretches do, so it is read about once a millisecond.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use crate::platform::thread_time;

/// A shorter stretch had the processor to itself, as near as matters.
const SHORT: Duration = Duration::from_micros(100);
/// A stretch that the system interrupts may be charged up to this much that came before it.
const READING_LIFE: Duration = Duration::from_millis(1);

thread_local! {
    static READING: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
}

fn read(now: Instant) -> Duration {
    let time = thread_time();
    READING.set(Some((now, time)));
    time
}

/// Must be stopped on the thread that started it.
pub(crate) struct Stopwatch {
    began: Instant,
    thread_time: Duration,
}

impl Stopwatch {
    pub(crate) fn start(now: Instant) -> Self {
        let recent = READING.get().filter(|&(read, _)| now - read < READING_LIFE);
        Self { began: now, thread_time: recent.map_or_else(|| read(now), |(_, time)| time) }
    }

    pub(crate) fn stop(self) -> Duration {
        let now = Instant::now();
        match now - self.began {
            elapsed if elapsed < SHORT => elapsed,
            elapsed => elapsed.min(read(now).saturating_sub(self.thread_time)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_off_the_processor_is_not_counted() {
        let watch = Stopwatch::start(Instant::now());
        std::thread::sleep(Duration::from_millis(100));
        assert!(watch.stop() < Duration::from_millis(50));

        let (watch, before) = (Stopwatch::start(Instant::now()), thread_time());
        while thread_time() - before < Duration::from_millis(5) {}
        assert!(watch.stop() >= Duration::from_millis(4));
    }
}
