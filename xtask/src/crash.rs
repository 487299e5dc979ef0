//! The long crash campaign.

use crate::{
    guests,
    shell::{Outcome, cargo, run},
};

/// Runs the test suite's campaign with `kills` kills.
pub(crate) fn campaign(kills: &str) -> Outcome {
    kills.parse::<u32>().map_err(|_| format!("`{kills}` is not a number of kills"))?;
    guests::build_with_host()?;
    let test = ["test", "--workspace", "--locked", "--test", "runs", "crash::", "--", "--nocapture"];
    run(cargo().args(test).env("STIPEND_KILLS", kills))
}
