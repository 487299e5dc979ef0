//! Metered model requests and guarded egress for stipend.
//!
//! A [`Gateway`] takes a guest's buffered HTTP request and returns the reply. A [`Grant`] says where
//! the request may go, and a [`Purse`] holds and settles what a request to a model provider costs.
//!
//! ```
//! use stipend_meter::{Api, Gateway, ProviderSettings, Settings};
//!
//! let local = ProviderSettings {
//!     api: Some(Api::OpenAi),
//!     url: Some("http://127.0.0.1:8080".into()),
//!     key: Some("a key from the embedder's vault".into()),
//!     ..ProviderSettings::default()
//! };
//! let gateway = Gateway::new(&Settings { providers: [("local".into(), local)].into(), ..Settings::default() })?;
//! let grant = gateway.grant(&["local".into()], &[], &[])?;
//! assert_eq!(grant.describe(), ["provider local at http://127.0.0.1:8080/v1"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod client;
mod count;
mod dialect;
mod egress;
mod error;
mod exchange;
mod gateway;
mod grant;
mod json;
mod metered;
mod origin;
mod prices;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod properties;
mod provider;
mod purse;
mod quote;
mod refusal;
mod relay;
mod reply;
mod route;
mod scrub;
mod secret;
mod settings;
mod sse;
mod terms;

pub use client::{http_client_builder, root_cause};
pub use error::{GrantError, SendError, SettingsError};
pub use gateway::Gateway;
pub use grant::Grant;
pub use origin::origin_covers;
pub use prices::{PRICES_DATE, PRICES_SOURCE, PriceRow};
pub use provider::ProviderInfo;
pub use purse::{Answer, Caps, Hold, Purse, ReplayKey, Settlement, Spent, StoredReply};
pub use reply::ReplyBody;
pub use secret::Secret;
pub use settings::{
    Api, CredentialSettings, EgressSettings, ExtraSettings, PriceSettings, ProviderSettings, Server, Settings,
};

/// The largest body of a request: 32 MiB, which is as much as providers take.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;
/// The largest body of a reply: 64 MiB, which is a stream of about 200,000 tokens.
pub const MAX_REPLY_BYTES: usize = 64 << 20;
