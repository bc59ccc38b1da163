//! Workflow definitions and the pure rules by which cases move.
//!
//! [`validate`] makes a [`definition::WorkflowDefinition`], and three of its methods are the whole engine: `project`
//! makes the [`view`] of a case, `check` judges a command's values, and `decide` gives the events that an input causes.
//! Nothing here reads a clock, a file, a network or a random source, so equal inputs give equal bytes.

#![warn(clippy::iter_over_hash_type)]

pub mod case;
mod check;
pub mod decide;
pub mod definition;
pub mod digest;
pub mod explore;
mod graph;
pub mod json;
pub mod refusal;
pub mod scenario;
pub mod subscription;
pub mod validate;
pub mod view;
