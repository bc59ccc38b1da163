//! The console's own addresses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn case(id: &str) -> String {
    format!("/cases/{}", encoded(id))
}

pub fn task(id: &str) -> String {
    format!("/tasks/{}", encoded(id))
}

pub fn workflow(id: &str) -> String {
    format!("/workflows/{}", encoded(id))
}

pub fn version(id: &str, version: u32) -> String {
    format!("{}?version={version}", workflow(id))
}

/// A path with a query, less the parameters that are empty.
pub fn with(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<_> = given.map(|(name, value)| format!("{name}={}", encoded(value))).collect();
    if pairs.is_empty() { path.into() } else { format!("{path}?{}", pairs.join("&")) }
}

/// Where to go on to, if that is on this site, and otherwise the inbox.
pub fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        assert_eq!(local("/cases/a%2Fb?revision=2"), "/cases/a%2Fb?revision=2");
        for foreign in ["", "https://example.net", "//example.net", "/\\example.net", "/\t/example.net"] {
            assert_eq!(local(foreign), "/");
        }
    }
}
