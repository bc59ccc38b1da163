//! The two grammars of `P[nD][T[nH][nM][n[.f]S]]`. A day is 24 hours; years, months and weeks don't exist.

use jiff::SignedDuration;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const FRACTION_DIGITS: usize = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("is not a duration in days, hours, minutes and seconds")]
    Malformed,
    #[error("must be in upper case, with no sign, and with digits on both sides of a `.`")]
    NotStrict,
    #[error("is too long to count in seconds")]
    TooLong,
}

/// The grammar of retry policies: upper case, no signs, and digits on both sides of a `.`.
pub fn strict(text: &str) -> Result<SignedDuration, DurationError> {
    let duration = lenient(text)?;
    let loose = |symbol: char| symbol.is_ascii_lowercase() || "+-,".contains(symbol);
    if text.contains(loose) || text.contains(".S") { Err(DurationError::NotStrict) } else { Ok(duration) }
}

/// The grammar of waits, timeouts and lookbacks: also lower case, signs, `,` for `.` and an empty fraction.
pub fn lenient(text: &str) -> Result<SignedDuration, DurationError> {
    let text = text.to_ascii_uppercase().replace(',', ".");
    let body = unsigned(&text).strip_prefix('P').ok_or(DurationError::Malformed)?;
    if body.is_empty() || body.ends_with('T') {
        return Err(DurationError::Malformed);
    }
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    let nanos = sum(date, &[('D', 86_400)])? + sum(time, &[('H', 3_600), ('M', 60), ('S', 1)])?;
    let nanos = if text.starts_with('-') { -nanos } else { nanos };
    SignedDuration::try_from_nanos_i128(nanos).ok_or(DurationError::TooLong)
}

/// The nanoseconds in parts that come in the order of `units`, each at most once.
fn sum(mut parts: &str, units: &[(char, i128)]) -> Result<i128, DurationError> {
    let mut total = 0;
    for &(letter, seconds) in units {
        if let Some((number, rest)) = parts.split_once(letter) {
            total += billionths(number, letter == 'S')? * seconds;
            parts = rest;
        }
    }
    if parts.is_empty() { Ok(total) } else { Err(DurationError::Malformed) }
}

fn billionths(number: &str, takes_fraction: bool) -> Result<i128, DurationError> {
    let (whole, fraction) = number.split_once('.').filter(|_| takes_fraction).unwrap_or((number, ""));
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if unsigned(whole).is_empty() || !digits(unsigned(whole)) || !digits(fraction) || fraction.len() > FRACTION_DIGITS {
        return Err(DurationError::Malformed);
    }
    let whole: i64 = whole.parse().map_err(|_| DurationError::TooLong)?;
    let fraction: i128 = format!("{fraction:0<FRACTION_DIGITS$}").parse().map_err(|_| DurationError::Malformed)?;
    Ok(i128::from(whole) * NANOS_PER_SECOND + if number.starts_with('-') { -fraction } else { fraction })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_grammars_read_the_plain_form_alike() {
        for (text, millis) in [("P2D", 172_800_000), ("PT90M", 5_400_000), ("P1DT1H1M1.25S", 90_061_250), ("PT0S", 0)] {
            assert_eq!(strict(text), Ok(SignedDuration::from_millis(millis)), "{text}");
            assert_eq!(lenient(text), strict(text), "{text}");
        }
    }

    #[test]
    fn signs_lower_case_commas_and_empty_fractions_are_lenient_only() {
        let cases =
            [("PT2M-45S", 75_000), ("-PT-3S", 3_000), ("PT-0.5S", -500), ("+p1d", 86_400_000), ("PT1,5S", 1_500)];
        for (text, millis) in cases.into_iter().chain([("PT4.S", 4_000)]) {
            assert_eq!(lenient(text), Ok(SignedDuration::from_millis(millis)), "{text}");
            assert_eq!(strict(text), Err(DurationError::NotStrict), "{text}");
        }
    }

    #[test]
    fn anything_else_is_malformed() {
        let texts = "P PT P1DT P1W P2M P1Y PT1S2M PT1H1H PT1.5M PT.5S PT1 PT--1S PT1.0000000001S 5s P1H PTT1S PT١S";
        for text in texts.split(' ').chain(["", " PT1S", "PT1S\n"]) {
            assert_eq!(lenient(text), Err(DurationError::Malformed), "{text}");
        }
    }

    #[test]
    fn the_total_must_fit_in_64_bits_of_seconds() {
        assert_eq!(strict("PT9223372036854775807S").map(|it| it.as_secs()), Ok(i64::MAX));
        assert_eq!(strict("PT1M9223372036854775807S"), Err(DurationError::TooLong));
        assert_eq!(strict("P99999999999999999999999999999999999999999D"), Err(DurationError::TooLong));
    }
}
