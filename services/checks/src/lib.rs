//! The checks: they refuse a bad command, field by field, before it commits.
