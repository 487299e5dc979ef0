//! Metered model requests and guarded egress for stipend.

mod purse;

pub use purse::{Answer, Caps, Hold, Purse, ReplayKey, Settlement, Spent, StoredReply};
