//! Workflow definitions and the pure rules by which cases move.

pub mod definition;
pub mod json;
pub mod refusal;
pub mod validate;
