//! Where a node is served, and the token that lets a client in.

use anyhow::{Context, Result, ensure};
use hyper::http::uri::Authority;
use std::io::Read;
use std::net::Ipv6Addr;
use std::path::Path;
use std::str::FromStr;
use std::{env, fmt};
use subtle::ConstantTimeEq;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:9847";
const DEFAULT_PORT: u16 = 9847;
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, with brackets around one of version 6.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// As people would name it: without the port if that is the usual one.
    pub fn short(&self) -> String {
        if self.port == DEFAULT_PORT { self.host.clone() } else { self.to_string() }
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let text = text.trim_start_matches("http://").trim_end_matches('/');
        let (host, port) = match text.rsplit_once(':') {
            _ if text.parse::<Ipv6Addr>().is_ok() => (format!("[{text}]"), None),
            Some((host, port)) if !text.ends_with(']') => (host.to_owned(), Some(port)),
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => (String::new(), Some(text)),
            _ => (text.to_owned(), None),
        };
        let host = if host.is_empty() { "127.0.0.1".into() } else { host };
        let is_host = host.parse::<Authority>().is_ok_and(|authority| authority.host() == host);
        let port = port.map_or(Some(DEFAULT_PORT), |port| port.parse().ok()).filter(|_| is_host);
        Ok(Self { host, port: port.ok_or("write it as HOST, HOST:PORT or PORT")? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// A shared secret. It never comes from the command line, which every user of a node can read.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn find(file: Option<&Path>) -> Result<Option<Self>> {
        let mut text = String::new();
        match (file, env::var_os("HETMON_TOKEN").filter(|token| !token.is_empty())) {
            (Some(path), _) => {
                std::fs::File::open(path)
                    .and_then(|file| file.take(1 << 16).read_to_string(&mut text))
                    .with_context(|| format!("cannot read the token in {}", path.display()))?;
            }
            (None, Some(token)) => text = token.to_string_lossy().into_owned(),
            (None, None) => return Ok(None),
        }
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            TOKEN_LENGTHS.contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "a token is {} to {} letters, digits or signs on one line; `openssl rand -hex 16` makes one",
            TOKEN_LENGTHS.start(),
            TOKEN_LENGTHS.end()
        );
        Ok(Some(Self(token.to_owned())))
    }

    /// The value of the `Authorization` header that presents it.
    pub fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    pub fn is_in(&self, header: &str) -> bool {
        header.split_once(' ').is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && token.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (text, meant) in [
            ("node1", "node1:9847"),
            (" HTTP://Node1:80/ ", "node1:80"),
            ("9000", "127.0.0.1:9000"),
            (":9000", "127.0.0.1:9000"),
            ("::1", "[::1]:9847"),
            ("[::1]", "[::1]:9847"),
            ("[::1]:7", "[::1]:7"),
            (DEFAULT_ADDRESS, "127.0.0.1:9847"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), meant);
        }
        for text in ["", "node1:", "node1:70000", "https://node1", "me@node1", "a b", "node1/metrics"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
