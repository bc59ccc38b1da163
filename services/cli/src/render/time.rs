//! Instants. One that is missing is empty text.

use jiff::Timestamp;

type Wire = Option<prost_types::Timestamp>;

pub fn absolute(time: Wire) -> String {
    read(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}

/// Such as "in 2h" or "5m ago".
pub fn relative(time: Wire) -> String {
    read(time)
        .map(|time| from_now(time.duration_since(Timestamp::now()).as_secs_f64().round() as i64))
        .unwrap_or_default()
}

pub fn both(time: Wire) -> String {
    time.map(|_| format!("{} ({})", absolute(time), relative(time))).unwrap_or_default()
}

fn read(time: Wire) -> Option<Timestamp> {
    casework_wire::time::from_wire(time?).ok()
}

fn from_now(seconds: i64) -> String {
    let distance = seconds.abs();
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(length, _)| distance >= 2 * length).unwrap_or((1, 's'));
    let count = (distance + length / 2) / length;
    match seconds {
        0 => "just now".to_owned(),
        1.. => format!("in {count}{unit}"),
        _ => format!("{count}{unit} ago"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distance_is_rounded_in_the_largest_unit_that_it_has_two_of() {
        assert_eq!([0, -90, 7190, 3 * 86_400 - 5].map(from_now), ["just now", "90s ago", "in 120m", "in 3d"]);
    }
}
