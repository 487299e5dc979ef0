use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How often a task may fail, and how long it waits in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    /// How often it may fail over the whole run.
    pub attempts: u32,
    /// The wait after the first failure.
    pub delay: Duration,
    /// How the wait grows.
    pub backoff: Backoff,
    /// The longest wait, unless the failure itself asks for more.
    pub max_delay: Duration,
    /// Waits a random 50% to 100% of the delay, so that tasks that failed together spread out.
    pub jitter: bool,
}

/// How the wait between attempts grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    /// It stays the same.
    #[serde(alias = "constant")]
    Fixed,
    /// It grows by `delay` each time.
    Linear,
    /// It doubles.
    Exponential,
}

impl Retry {
    /// Allows `attempts` failures, with the default waits.
    pub fn attempts(attempts: u32) -> Self {
        Self { attempts, ..Self::default() }
    }

    /// The milliseconds to wait after failure number `failures`.
    pub(crate) fn wait_ms(&self, failures: u32, random: &mut fastrand::Rng) -> u64 {
        let factor = match self.backoff {
            Backoff::Fixed => 1,
            Backoff::Linear => failures,
            Backoff::Exponential => 2u32.saturating_pow(failures.saturating_sub(1)),
        };
        let wait = self.delay.saturating_mul(factor).min(self.max_delay).as_millis().try_into().unwrap_or(u64::MAX);
        if self.jitter { random.u64(wait / 2..=wait) } else { wait }
    }
}

impl Default for Retry {
    fn default() -> Self {
        let (delay, max_delay) = (Duration::from_millis(100), Duration::from_secs(30));
        Self { attempts: 1, delay, backoff: Backoff::Exponential, max_delay, jitter: true }
    }
}
