//! Blocking HTTP through the host, to the origins that the task is granted.
//!
//! The host does TLS, adds keys and credentials, and follows no redirects.
//!
//! ```
//! use stipend_guest::{Value, http, json};
//! # stipend_guest::testing::FakeHost::new().with_http_reply(201, r#"{"id": 7}"#);
//!
//! let request = http::post("https://tracker.example.com/tickets").json(&json!({"title": "Disk full"}))?;
//! let ticket: Value = request.send()?.error_for_status()?.json()?;
//! assert_eq!(ticket["id"], 7);
//! # Ok::<(), http::Error>(())
//! ```

mod error;
mod events;
mod request;
mod response;

pub use error::Error;
pub use events::{Event, Events};
pub(crate) use request::Target;
pub use request::{Pending, Request, get, post};
pub use response::Response;

/// The most that is gathered in memory for one body or one event. `Read` has no limit.
const MOST_BYTES: u64 = 64 << 20;
