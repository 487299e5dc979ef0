//! The durable record of stipend's runs, charges and accounts.
