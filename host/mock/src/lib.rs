//! A scriptable model provider on loopback that keeps its own bill.
//!
//! One port serves OpenAI Chat, Responses and embeddings, Anthropic Messages and Gemini, plain and
//! streamed. It shares no parsing or pricing code with stipend's meter, so its [`Bill`] is an
//! independent account of what was spent.
//!
//! ```
//! use stipend_mock::{Mock, Reply, Script};
//!
//! let script = Script::always(Reply::text("Paris.").tokens(100, 20))
//!     .then(Reply::error(429).header("retry-after", "1"))
//!     .then(Reply::text("Rome.").when_contains("Italy"));
//! let mock = Mock::start_blocking(script);
//! println!("point a provider at {}", mock.url());
//! assert_eq!(mock.bill().requests, 0);
//! ```

mod answer;
mod bill;
mod calls;
mod delivery;
mod dialect;
mod director;
mod mock;
mod offline;
mod provider;
mod question;
mod reply;
mod route;
mod script;
mod server;

pub use bill::{Bill, Prices};
pub use calls::Call;
pub use mock::Mock;
pub use offline::Played;
pub use reply::{Reply, ToolCall};
pub use script::{Faults, Script};
