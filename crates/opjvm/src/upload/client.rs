//! One attempt at a request over OTLP/HTTP, and what its answer means.

use super::settings::Settings;
use crate::report::labels::truncated;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};
use ureq::http::header::RETRY_AFTER;
use ureq::http::{Request, Response, StatusCode};
use ureq::{Agent, Body, Error};

/// OTLP allows a retry after these, and after no other status.
const RETRYABLE: [u16; 4] = [429, 502, 503, 504];
const MAX_ANSWER_SIZE: u64 = 64 << 10;
const MAX_MESSAGE_WIDTH: usize = 200;
const BUFFER_SIZE: usize = 64 << 10;

pub struct Client {
    agent: Agent,
    settings: Settings,
}

/// Each text is safe to print.
pub enum Outcome {
    /// With the collector's warning, if it has one.
    Accepted(Option<String>),
    /// In whole or in part. It must not be sent again.
    Rejected(String),
    /// With the time that the collector has asked to be left alone for.
    TryAgain(String, Option<Duration>),
}

#[derive(Message)]
struct ExportResponse {
    #[prost(message, optional, tag = 1)]
    partial_success: Option<Status>,
}

/// Both `google.rpc.Status` and a partial success have this shape.
#[derive(Message)]
struct Status {
    /// In a partial success, the number of profiles that were rejected.
    #[prost(int64, tag = 1)]
    number: i64,
    #[prost(string, tag = 2)]
    message: String,
}

impl Client {
    /// It talks only to the host that the user has named: it takes no proxy, and follows no redirect.
    pub fn new(settings: Settings) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(settings.timeout)
            .tls_config(settings.tls.clone())
            .user_agent(concat!("opjvm/", env!("CARGO_PKG_VERSION")))
            .input_buffer_size(BUFFER_SIZE)
            .output_buffer_size(BUFFER_SIZE);
        Self { agent: config.build().new_agent(), settings }
    }

    /// What [`Self::post`] takes for an encoded request.
    pub fn body(&self, request: Vec<u8>) -> io::Result<Vec<u8>> {
        if !self.settings.compresses {
            return Ok(request);
        }
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&request).and_then(|()| packed.finish())
    }

    pub fn post(&self, body: &[u8]) -> Outcome {
        let mut request = Request::new(body);
        *request.method_mut() = ureq::http::Method::POST;
        *request.uri_mut() = self.settings.endpoint.uri.clone();
        *request.headers_mut() = self.settings.headers.clone();
        match self.agent.run(request) {
            Ok(response) => self.outcome_of(response),
            // rustls's errors come as invalid data. A certificate is no better a moment later.
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::InvalidData => Outcome::Rejected(self.safe(error)),
            Err(Error::Io(error)) => Outcome::TryAgain(self.safe(error), None),
            Err(Error::Timeout(_)) => Outcome::TryAgain("no answer in time".into(), None),
            Err(error @ (Error::HostNotFound | Error::ConnectionFailed)) => Outcome::TryAgain(self.safe(error), None),
            Err(error @ Error::Protocol(_)) => {
                Outcome::Rejected(self.safe(error) + "; give --otlp the port for HTTP, often 4318, and not gRPC's")
            }
            Err(error) => Outcome::Rejected(self.safe(error)),
        }
    }

    fn outcome_of(&self, mut response: Response<Body>) -> Outcome {
        let answer = response.body_mut().with_config().limit(MAX_ANSWER_SIZE).read_to_vec().unwrap_or_default();
        let explained = |what: String, status: Option<Status>| match status.filter(|it| !it.message.is_empty()) {
            Some(status) => format!("{what}: {}", self.safe(status.message)),
            None => what,
        };
        let status = response.status();
        if status.is_success() {
            let partial = ExportResponse::decode(&answer[..]).ok().and_then(|it| it.partial_success);
            return match partial.unwrap_or_default() {
                it if it.number > 0 => {
                    Outcome::Rejected(explained(format!("{} of its profiles rejected", it.number), Some(it)))
                }
                it => Outcome::Accepted((!it.message.is_empty()).then(|| self.safe(it.message))),
            };
        }
        let cause = explained(format!("HTTP {status}"), Status::decode(&answer[..]).ok());
        if RETRYABLE.contains(&status.as_u16()) {
            let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            return Outcome::TryAgain(cause, header.and_then(|text| retry_after(text, SystemTime::now())));
        }
        let cure = match status {
            StatusCode::NOT_FOUND => "; check the path, and that the collector has a pipeline for profiles",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check OTEL_EXPORTER_OTLP_HEADERS",
            _ if status.is_redirection() => "; give --otlp the final URL",
            _ => "",
        };
        Outcome::Rejected(cause + cure)
    }

    fn safe(&self, text: impl ToString) -> String {
        truncated(&self.settings.without_secrets(&text.to_string()), MAX_MESSAGE_WIDTH)
    }
}

/// The header has seconds or a date.
fn retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    let seconds = text.trim().parse().ok().map(Duration::from_secs);
    seconds.or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(now).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_to_come() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(20);
        let texts = ["7", "Thu, 01 Jan 1970 00:01:00 GMT", "Thu, 01 Jan 1970 00:00:10 GMT", "-1", "soon"];
        assert_eq!(texts.map(|it| retry_after(it, now).map(|it| it.as_secs())), [Some(7), Some(40), None, None, None]);
    }
}
