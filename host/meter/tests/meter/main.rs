//! The gateway through its public API, against servers on loopback.

mod counting;
mod egress;
mod prices;
mod replies;
mod requests;
mod rig;
mod settings;
mod site;
mod streams;
mod surcharges;
mod worst_case;
