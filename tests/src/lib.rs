//! End-to-end tests of stipend against real guests.
