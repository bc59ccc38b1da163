//! Reading what the user gives: files, standard input and the values of flags.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use casework_proto as pb;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it is encoded as {0}; save it as UTF-8")]
    Encoded(&'static str),
    #[error("line {line} has a byte that is not UTF-8 (0x{byte:02X}), as in Latin-1 or Windows-1252; save it as UTF-8")]
    NotUtf8 { line: usize, byte: u8 },
}

/// The text of a file, or of standard input for `-`, without its byte order mark.
pub fn read_text(path: &Path, limit: usize) -> Result<String, Unreadable> {
    if path == "-" { decode(io::stdin(), limit) } else { decode(File::open(path)?, limit) }
}

fn decode(source: impl Read, limit: usize) -> Result<String, Unreadable> {
    let mut bytes = Vec::new();
    source.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    // JSON begins with ASCII, so zero bytes give a wide encoding away even where it has no mark.
    match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(Unreadable::Encoded("UTF-32")),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0x7F, 0, _, 0, ..] | [0, 1..=0x7F, 0, _, ..] => {
            Err(Unreadable::Encoded("UTF-16"))
        }
        _ if bytes.len() > limit => Err(Unreadable::TooLarge(limit)),
        _ => str::from_utf8(&bytes).map(|text| without_mark(text).to_owned()).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Unreadable::NotUtf8 { line, byte: bytes[error.valid_up_to()] }
        }),
    }
}

pub fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// JSON text, `@FILE` or `-`. The text is not parsed here, so that the server judges exactly what was written.
#[derive(Debug, Clone)]
pub struct JsonArgument(String);

impl From<String> for JsonArgument {
    fn from(argument: String) -> Self {
        Self(argument)
    }
}

impl JsonArgument {
    pub fn read(&self) -> anyhow::Result<pb::Json> {
        let Some(path) = self.0.strip_prefix('@').or((self.0 == "-").then_some("-")) else {
            return Ok(without_mark(&self.0).into());
        };
        let name = if path == "-" { "standard input" } else { path };
        Ok(read_text(Path::new(path), pb::MAX_MESSAGE_BYTES).with_context(|| format!("cannot read {name}"))?.into())
    }
}

/// Reads `NAME=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as two parts with = between them")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn labels(pairs: Vec<(String, String)>) -> anyhow::Result<std::collections::BTreeMap<String, String>> {
    let count = pairs.len();
    let labels = std::collections::BTreeMap::from_iter(pairs);
    anyhow::ensure!(labels.len() == count, "a label has one value, so give --label each name once");
    Ok(labels)
}

/// Reads a duration such as `30s` for a request.
pub fn duration(text: &str) -> Result<prost_types::Duration, String> {
    casework_service::settings::duration(text)?.try_into().map_err(|_| "it is too long".to_owned())
}

/// Reads an instant, a date in UTC, or a duration that counts back from now.
pub fn instant(text: &str) -> Result<prost_types::Timestamp, &'static str> {
    let date = || format!("{text}T00:00:00Z").parse().ok();
    let ago = || jiff::Timestamp::now().checked_sub(casework_service::settings::duration(text).ok()?).ok();
    let time = text.parse().ok().or_else(date).or_else(ago);
    time.map(casework_wire::time::to_wire)
        .ok_or("write it like 2025-03-01T09:30:00Z, 2025-03-01, or 2h for 2 hours ago")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_skipped_and_the_rest_is_untouched() {
        assert_eq!(decode("\u{feff}{ \"a\": 1.0 }\r\n".as_bytes(), 100).unwrap(), "{ \"a\": 1.0 }\r\n");
    }

    #[test]
    fn another_encoding_is_named() {
        for utf16 in [&b"\xFF\xFE{\0}\0"[..], b"\xFE\xFF\0{\0}", b"{\0}\0", b"\0{\0}"] {
            assert!(matches!(decode(utf16, 100), Err(Unreadable::Encoded("UTF-16"))));
        }
        assert!(matches!(decode(&b"{\n\"caf\xE9\""[..], 100), Err(Unreadable::NotUtf8 { line: 2, byte: 0xE9 })));
    }

    #[test]
    fn an_endless_source_is_refused_at_the_limit() {
        assert!(matches!(decode(io::repeat(b' '), 64), Err(Unreadable::TooLarge(64))));
    }

    #[test]
    fn a_date_means_its_midnight_in_utc() {
        assert_eq!(instant("2025-03-01"), instant("2025-03-01T01:00:00+01:00"));
        assert!(instant("yesterday").is_err());
    }
}
