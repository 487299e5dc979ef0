//! Workflow definitions and the scheduler of stipend.
