//! The soak, and the tests of the limits that take gigabytes or minutes to reach.

use crate::{
    guests,
    shell::{Outcome, cargo, host_binary, run},
};

/// Runs them against `$STIPEND`, or else an optimised build.
pub(crate) fn campaign(attempts: &str) -> Outcome {
    attempts.parse::<u64>().map_err(|_| format!("`{attempts}` is not a number of attempts"))?;
    guests::build()?;
    let binary =
        std::env::var_os("STIPEND").map_or_else(|| host_binary("release"), |path| Ok(std::path::absolute(path)?))?;
    let test = ["test", "--workspace", "--locked", "--test", "hostile", "--", "--ignored", "--nocapture"];
    run(cargo().args(test).arg("--test-threads=1").env("STIPEND", binary).env("STIPEND_ATTEMPTS", attempts))
}
