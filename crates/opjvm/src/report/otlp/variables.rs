//! How OpenTelemetry spells its environment variables. No error shows a value, which may be a secret.

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;

pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    /// An empty one counts as unset.
    pub fn get(name: &str) -> Result<Option<Self>> {
        let Some(value) = std::env::var_os(name) else { return Ok(None) };
        let value = value.into_string().map_err(|_| anyhow!("{name} is not UTF-8; correct or unset it"))?;
        Ok(Some(Self { name: name.into(), value: value.trim().into() }).filter(|it| !it.value.is_empty()))
    }

    /// Of `key=value,key=value`, in which `%` and two hexadecimal digits stand for a byte.
    pub fn pairs(&self) -> Result<Vec<(String, String)>> {
        let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8().ok().map(String::from);
        let pair = |item: &str| {
            let (key, value) = item.split_once('=')?;
            decoded(key).filter(|key| !key.is_empty()).zip(decoded(value))
        };
        let items = (1..).zip(self.value.split(',')).filter(|(_, item)| !item.trim().is_empty());
        let wrong = |number| anyhow!("item {number} of {} is not KEY=VALUE; write a value's comma as %2C", self.name);
        items.map(|(number, item)| pair(item).ok_or_else(|| wrong(number))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_trimmed_and_decoded() {
        let pairs = |value: &str| Variable { name: "V".into(), value: value.into() }.pairs();
        let expected = [("a", "Basic eA=="), ("b", "1,2+3"), ("c", "")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(pairs(" a = Basic%20eA== ,b=1%2C2+3,c=,").unwrap(), expected);
        for wrong in ["a=1,hunter2", "a=1,=hunter2", "a=1,b=hunter2%ff"] {
            let error = pairs(wrong).unwrap_err().to_string();
            assert!(error.starts_with("item 2 of V") && !error.contains("hunter2"), "{error}");
        }
    }
}
