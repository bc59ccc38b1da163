//! Tests of the runner, and of the core where a fixture file can't say it: properties, migration and limits.

mod dependencies;
mod graphs;
mod limits;
mod migration;
mod operators;
mod properties;
mod runner;
mod support;
mod walks;
