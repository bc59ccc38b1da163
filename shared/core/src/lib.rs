//! Workflow definitions and the pure rules by which cases move.
