//! The console's cookies. They hold all that there is of a session, so a replica keeps nothing.

use http::HeaderMap;
use http::header::{COOKIE, HeaderName, ORIGIN, SET_COOKIE};

use super::{Console, links};

/// Browsers silently drop a cookie whose name and value pass 4,096 bytes.
pub const MAX_VALUE_BYTES: usize = 4000;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Cookie {
    /// An API key or an OIDC token.
    Token,
    ViewAs,
    /// A sign-in that is under way at the provider.
    SignIn,
}

/// The cookies of one request.
pub struct Jar<'a> {
    pub console: &'a Console,
    pub headers: &'a HeaderMap,
}

impl Jar<'_> {
    pub fn get(&self, cookie: Cookie) -> Option<String> {
        let prefix = format!("{}=", self.name(cookie));
        let mut pairs =
            self.headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))?;
        Some(percent_encoding::percent_decode(value).decode_utf8().ok()?.into())
    }

    /// The header that sets a cookie, for this many seconds or until the browser closes.
    pub fn set(&self, cookie: Cookie, value: &str, seconds: Option<u64>) -> (HeaderName, String) {
        let over_tls = self.headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        let secure = if over_tls || self.is_always_tls() { "; Secure" } else { "" };
        let age = seconds.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
        // Lax, so that a link in a mail opens a task, and the provider's redirect finds its sign-in.
        let (name, value) = (self.name(cookie), links::encoded(value));
        (SET_COOKIE, format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{age}"))
    }

    pub fn clear(&self, cookie: Cookie) -> (HeaderName, String) {
        self.set(cookie, "", Some(0))
    }

    /// The prefix keeps a sibling domain from planting the cookie.
    fn name(&self, cookie: Cookie) -> String {
        format!("{}casework-{cookie}", if self.is_always_tls() { "__Host-" } else { "" })
    }

    fn is_always_tls(&self) -> bool {
        self.console.public_url.as_ref().is_some_and(|url| url.starts_with("https:"))
    }
}
