//! Instants and durations.

use jiff::{SignedDuration, Timestamp};

use crate::{Malformed, required};

pub fn to_wire(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }.normalized()
}

pub fn from_wire(time: prost_types::Timestamp) -> Result<Timestamp, Malformed> {
    Timestamp::new(time.seconds, time.nanos).map_err(|error| Malformed(format!("timestamp: {error}")))
}

pub(crate) fn required_from_wire(time: Option<prost_types::Timestamp>) -> Result<Timestamp, Malformed> {
    from_wire(required(time, "time")?)
}

pub fn duration_to_wire(duration: SignedDuration) -> prost_types::Duration {
    prost_types::Duration { seconds: duration.as_secs(), nanos: duration.subsec_nanos() }
}

pub fn duration_from_wire(duration: prost_types::Duration) -> SignedDuration {
    SignedDuration::from_secs(duration.seconds).saturating_add(SignedDuration::from_nanos(duration.nanos.into()))
}
