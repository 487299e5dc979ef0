//! A scriptable model provider on loopback that keeps its own bill.
