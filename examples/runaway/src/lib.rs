//! Never returns, and never calls the host.

use stipend_guest::{Result, task};

#[task]
fn runaway() -> Result<()> {
    loop {
        std::hint::spin_loop();
    }
}
