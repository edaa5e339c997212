//! The URL of `--otlp`. No error shows it, since it may hold a password or a token.

use anyhow::{Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

const PATH: &str = "/v1development/profiles";

pub struct Endpoint {
    /// Without the user and the password.
    pub uri: Uri,
    /// Only the scheme, the host and the port.
    pub shown: String,
    /// `user:password`
    pub credentials: Option<String>,
}

impl Endpoint {
    /// The URL is a base, as in `OTEL_EXPORTER_OTLP_ENDPOINT`, unless its path already ends in `/profiles`.
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = || anyhow!("give --otlp the URL of a collector's HTTP port, such as http://localhost:4318");
        let given: Uri = url.parse().map_err(|_| wrong())?;
        let scheme = given.scheme_str().filter(|it| ["http", "https"].contains(it)).ok_or_else(wrong)?;
        let authority = given.authority().ok_or_else(wrong)?;
        // A bare / in a password would end the authority early, and make a host of the user.
        ensure!(
            url.matches('@').count() == usize::from(authority.as_str().contains('@')),
            "the URL of --otlp has a stray @; in a password, write @ as %40, / as %2F, ? as %3F and # as %23"
        );
        let (user, server) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        let has_valid_port = server == authority.host() || authority.port_u16().is_some();
        ensure!(has_valid_port && !authority.host().is_empty(), wrong());

        let (shown, base) = (format!("{scheme}://{server}"), given.path().trim_end_matches('/'));
        let path = if base.ends_with("/profiles") { given.path().into() } else { format!("{base}{PATH}") };
        let query = given.query().map_or(String::new(), |query| format!("?{query}"));
        let credentials = (!user.is_empty()).then(|| {
            percent_decode_str(user).decode_utf8_lossy().into_owned() + if user.contains(':') { "" } else { ":" }
        });
        Ok(Self { uri: format!("{shown}{path}{query}").parse().map_err(|_| wrong())?, shown, credentials })
    }

    pub fn is_secure(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_of_profiles_is_added_unless_it_is_there() {
        for (url, expected) in [
            ("http://c:4318", "http://c:4318/v1development/profiles"),
            ("https://[::1]/otlp/?key=1", "https://[::1]/otlp/v1development/profiles?key=1"),
            ("http://me:pw@c/v1/profiles", "http://c/v1/profiles"),
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().uri, expected);
        }
    }

    #[test]
    fn a_password_is_decoded_and_never_shown() {
        let endpoint = Endpoint::parse("https://me:a%2Fb@c:1/token?key=1").unwrap();
        assert_eq!((&*endpoint.shown, endpoint.credentials.as_deref()), ("https://c:1", Some("me:a/b")));
        for wrong in
            ["hunter2:4318", "grpc://hunter2", "http://c:hunter2", "http://hunter2:1/2@c", "http://hunter2@:1", ""]
        {
            assert!(!Endpoint::parse(wrong).err().expect(wrong).to_string().contains("hunter2"));
        }
    }
}
