//! The `OTEL_EXPORTER_OTLP_` variables. Those that name an endpoint or a protocol are the program's, and are not read.

use super::endpoint::Endpoint;
use crate::report::otlp::Variable;
use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use profile::HIDDEN;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use std::sync::Arc;
use std::time::Duration;
use ureq::http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

const PREFIX: &str = "OTEL_EXPORTER_OTLP_";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Hiding a shorter word would only garble a message.
const MIN_SECRET_LENGTH: usize = 4;

pub struct Settings {
    pub endpoint: Endpoint,
    pub headers: HeaderMap,
    /// Of one attempt.
    pub timeout: Option<Duration>,
    pub compresses: bool,
    pub tls: TlsConfig,
}

impl Settings {
    pub fn read(url: &str) -> Result<Self> {
        let (endpoint, compresses) = (Endpoint::parse(url)?, compresses()?);
        let tls = if endpoint.is_secure() { tls()? } else { TlsConfig::default() };
        Ok(Self { headers: headers(&endpoint, compresses)?, endpoint, timeout: timeout()?, compresses, tls })
    }

    /// A server may quote the request in its answer.
    pub fn without_secrets(&self, text: &str) -> String {
        let headers = self.headers.values().filter(|value| value.is_sensitive());
        let headers: Vec<_> = headers.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let of_url = self.endpoint.credentials.as_deref().into_iter().chain(self.endpoint.uri.query());
        let wholes = headers.iter().map(|value| &**value).chain(of_url);
        let secrets = wholes.flat_map(|whole| [whole].into_iter().chain(whole.split([' ', ':', '=', '&'])));
        secrets
            .filter(|it| it.len() >= MIN_SECRET_LENGTH)
            .fold(text.into(), |text, secret| text.replace(secret, HIDDEN))
    }
}

/// The form for profiles comes before the one for all signals.
fn variable(name: &str) -> Result<Option<Variable>> {
    let own = Variable::get(&format!("{PREFIX}PROFILES_{name}"))?;
    if own.is_some() { Ok(own) } else { Variable::get(&format!("{PREFIX}{name}")) }
}

fn compresses() -> Result<bool> {
    let Some(Variable { name, value }) = variable("COMPRESSION")? else { return Ok(true) };
    match &*value.to_ascii_lowercase() {
        "gzip" => Ok(true),
        "none" => Ok(false),
        _ => bail!("{name} must be gzip or none"),
    }
}

/// 0 is no limit.
fn timeout() -> Result<Option<Duration>> {
    let Some(Variable { name, value }) = variable("TIMEOUT")? else { return Ok(Some(DEFAULT_TIMEOUT)) };
    let milliseconds: u32 = value.parse().map_err(|_| anyhow!("{name} must be milliseconds, such as 10000"))?;
    Ok((milliseconds > 0).then(|| Duration::from_millis(milliseconds.into())))
}

fn headers(endpoint: &Endpoint, compresses: bool) -> Result<HeaderMap> {
    let secret = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok()?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    if let Some(variable) = variable("HEADERS")? {
        for (number, (key, value)) in (1..).zip(variable.pairs()?) {
            let header = HeaderName::try_from(key).ok().zip(secret(&value));
            let wrong = || format!("item {number} of {} has a character that no header may have", variable.name);
            let (key, value) = header.with_context(wrong)?;
            headers.append(key, value);
        }
    }
    let basic = endpoint.credentials.as_ref().and_then(|it| secret(&format!("Basic {}", BASE64_STANDARD.encode(it))));
    headers.extend(basic.map(|value| (AUTHORIZATION, value)));
    // These describe the body, so they are not the user's to set.
    [CONTENT_ENCODING, CONTENT_LENGTH].into_iter().for_each(|key| _ = headers.remove(key));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
    headers.extend(compresses.then_some((CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
    Ok(headers)
}

fn tls() -> Result<TlsConfig> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc takes far longer to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = match variable("CERTIFICATE")? {
        Some(variable) => certificates(&variable)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    ensure!(!roots.is_empty(), "this machine has no CA certificates; install them, or set {PREFIX}CERTIFICATE");
    let client = match (variable("CLIENT_CERTIFICATE")?, variable("CLIENT_KEY")?) {
        (None, None) => None,
        (Some(certificate), Some(key)) => {
            let (chain, pem) = (certificates(&certificate)?, contents(&key)?);
            let parsed = PrivateKeyDer::from_pem_slice(&pem).ok().zip(PrivateKey::from_pem(&pem).ok());
            let (der, private) = parsed.with_context(|| format!("{} names no unencrypted PEM key", key.name))?;
            // ureq would panic at its first request.
            let mismatch = format!("{} is not a usable key for {}", key.name, certificate.name);
            CertifiedKey::from_der(chain.clone(), der, &provider).context(mismatch)?;
            Some(ClientCert::new_with_certs(&for_ureq(&chain), private))
        }
        _ => bail!("set both {PREFIX}CLIENT_CERTIFICATE and {PREFIX}CLIENT_KEY, or neither"),
    };
    let builder = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&for_ureq(&roots))).client_cert(client);
    Ok(builder.unversioned_rustls_crypto_provider(provider).build())
}

fn certificates(variable: &Variable) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&contents(variable)?).collect();
    found.ok().filter(|it| !it.is_empty()).with_context(|| format!("{} names no PEM certificate", variable.name))
}

/// The error leaves out the path, which may be a key that was pasted in its place.
fn contents(variable: &Variable) -> Result<Vec<u8>> {
    std::fs::read(&variable.value).with_context(|| format!("cannot read the file that {} names", variable.name))
}

fn for_ureq(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}
