//! The projector: a snapshot in, a view out.
