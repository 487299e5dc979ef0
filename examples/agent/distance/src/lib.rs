//! The distance between two stations of one line.

use stipend_guest::{Failure, Result, task};

/// Kilometres from the first.
const STATIONS: [(&str, u32); 4] = [("Oslo", 0), ("Hamar", 126), ("Lillehammer", 184), ("Trondheim", 553)];

#[derive(serde::Deserialize)]
struct Trip {
    from: String,
    to: String,
}

#[task]
fn distance(Trip { from, to }: Trip) -> Result<String> {
    let place = |name: &str| {
        let station = STATIONS.iter().find(|(known, _)| *known == name);
        station.map(|(_, km)| *km).ok_or_else(|| Failure::new(format!("{name} is not on the line")))
    };
    Ok(format!("{} km", place(&from)?.abs_diff(place(&to)?)))
}
