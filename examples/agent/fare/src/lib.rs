//! The price of a ticket.

use stipend_guest::{Result, task};

#[derive(serde::Deserialize)]
struct Ticket {
    km: u16,
}

#[task]
fn fare(Ticket { km }: Ticket) -> Result<String> {
    Ok(format!("{} kroner", 50 + 2 * u32::from(km)))
}
