//! The executor: the one write path, and the store behind it.
