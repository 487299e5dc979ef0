//! The task attribute of stipend-guest.
