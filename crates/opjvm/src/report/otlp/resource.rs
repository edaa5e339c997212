//! What says where a profile is from. Of the command, only the name of a jar is ever used.

use super::proto::{self, Value};
use super::variables::Variable;
use anyhow::Result;
use profile::{Origin, Profile};
use std::collections::BTreeMap;

const SERVICE_NAME: &str = "service.name";

#[derive(Clone, Default)]
pub struct Resource(BTreeMap<String, Value>);

impl Resource {
    pub fn from_environment() -> Result<Self> {
        let pairs = Variable::get("OTEL_RESOURCE_ATTRIBUTES")?.map(|it| it.pairs()).transpose()?;
        let name = Variable::get("OTEL_SERVICE_NAME")?.map(|it| (SERVICE_NAME.into(), it.value));
        Ok(Self(pairs.into_iter().flatten().chain(name).map(|(key, value)| (key, Value::Text(value))).collect()))
    }

    /// The user's own value of the attribute stays.
    pub fn or(mut self, key: &str, value: &str) -> Self {
        self.0.entry(key.into()).or_insert_with(|| Value::Text(value.into()));
        self
    }

    pub(super) fn of_process(&self, profile: &Profile, pid: u32) -> Self {
        let mut own = self.clone().or(SERVICE_NAME, &service_name(&profile.origin));
        own.0.entry("process.pid".into()).or_insert(Value::Number(pid.into()));
        profile.jdks.get(&pid).iter().fold(own, |own, jdk| own.or("process.runtime.version", &jdk.version))
    }

    pub(super) fn into_proto(self) -> proto::Resource {
        let attributes = self.0.into_iter().map(|(key, value)| proto::KeyValue { key, value: value.into() });
        proto::Resource { attributes: attributes.collect() }
    }
}

/// The jar's name, as OpenTelemetry's Java agent has it, or else the specification's fallback.
fn service_name(origin: &Origin) -> String {
    let mut safe = Origin { keep_command: false, ..origin.clone() };
    safe.hide_secrets();
    let jar = safe.command.iter().skip_while(|word| *word != "-jar").nth(1);
    let name = jar.and_then(|path| path.rsplit('/').next()?.strip_suffix(".jar"));
    name.filter(|name| !name.is_empty()).unwrap_or("unknown_service:java").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_named_after_its_jar_and_never_after_an_argument() {
        let name = |command: &str| {
            let command = command.split(' ').map(String::from).collect();
            service_name(&Origin { command, keep_command: true, ..Origin::default() })
        };
        assert_eq!(name("java -Xmx1g -jar lib/shop.jar x"), "shop");
        assert_eq!(name("java a.Main -jar hunter2.jar"), "unknown_service:java");
    }
}
