//! The messages of OTLP 1.10 for profiles (`v1development`), with the fields that are used.
//!
//! An `i32` is a place in one of the dictionary's tables, each of which begins with an empty item.

use prost::{Message, Oneof};

/// `ExportProfilesServiceRequest` has the same fields.
#[derive(Message)]
pub struct ProfilesData {
    #[prost(message, repeated, tag = 1)]
    pub resource_profiles: Vec<ResourceProfiles>,
    #[prost(message, optional, tag = 2)]
    pub dictionary: Option<Dictionary>,
}

#[derive(Message)]
pub struct ResourceProfiles {
    #[prost(message, optional, tag = 1)]
    pub resource: Option<Resource>,
    #[prost(message, repeated, tag = 2)]
    pub scope_profiles: Vec<ScopeProfiles>,
}

#[derive(Message)]
pub struct Resource {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message)]
pub struct KeyValue {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(message, optional, tag = 2)]
    pub value: Option<AnyValue>,
}

#[derive(Message)]
pub struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 3")]
    pub value: Option<Value>,
}

#[derive(Clone, PartialEq, Eq, Hash, Oneof)]
pub enum Value {
    #[prost(string, tag = 1)]
    Text(String),
    #[prost(int64, tag = 3)]
    Number(i64),
}

#[derive(Message)]
pub struct ScopeProfiles {
    #[prost(message, optional, tag = 1)]
    pub scope: Option<Scope>,
    /// Each is an encoded [`Profile`], which takes far less memory.
    #[prost(bytes = "vec", repeated, tag = 2)]
    pub profiles: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Scope {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub version: String,
}

#[derive(Message)]
pub struct Profile {
    #[prost(message, optional, tag = 1)]
    pub sample_type: Option<ValueType>,
    #[prost(message, repeated, tag = 2)]
    pub samples: Vec<Sample>,
    #[prost(fixed64, tag = 3)]
    pub time_unix_nano: u64,
    #[prost(uint64, tag = 4)]
    pub duration_nano: u64,
    #[prost(message, optional, tag = 5)]
    pub period_type: Option<ValueType>,
    #[prost(int64, tag = 6)]
    pub period: i64,
    #[prost(bytes = "vec", tag = 7)]
    pub profile_id: Vec<u8>,
}

#[derive(Clone, Copy, Message)]
pub struct ValueType {
    #[prost(int32, tag = 1)]
    pub name: i32,
    #[prost(int32, tag = 2)]
    pub unit: i32,
}

#[derive(Message)]
pub struct Sample {
    #[prost(int32, tag = 1)]
    pub stack: i32,
    #[prost(int32, repeated, tag = 2)]
    pub attributes: Vec<i32>,
    #[prost(int64, repeated, tag = 4)]
    pub values: Vec<i64>,
    /// One for each value, or none.
    #[prost(fixed64, repeated, tag = 5)]
    pub timestamps_unix_nano: Vec<u64>,
}

#[derive(Message)]
pub struct Dictionary {
    #[prost(message, repeated, tag = 1)]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = 2)]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = 3)]
    pub functions: Vec<Function>,
    /// Encoded, and only the empty one.
    #[prost(bytes = "vec", repeated, tag = 4)]
    pub links: Vec<Vec<u8>>,
    #[prost(string, repeated, tag = 5)]
    pub strings: Vec<String>,
    #[prost(message, repeated, tag = 6)]
    pub attributes: Vec<Attribute>,
    /// Each is an encoded [`Stack`].
    #[prost(bytes = "vec", repeated, tag = 7)]
    pub stacks: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = 2)]
    pub memory_limit: u64,
    #[prost(int32, tag = 4)]
    pub filename: i32,
    #[prost(int32, repeated, tag = 5)]
    pub attributes: Vec<i32>,
}

#[derive(Message)]
pub struct Location {
    #[prost(int32, tag = 1)]
    pub mapping: i32,
    #[prost(uint64, tag = 2)]
    pub address: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = 3)]
    pub lines: Vec<Line>,
    #[prost(int32, repeated, tag = 4)]
    pub attributes: Vec<i32>,
}

#[derive(Message)]
pub struct Line {
    #[prost(int32, tag = 1)]
    pub function: i32,
    #[prost(int64, tag = 2)]
    pub line: i64,
}

#[derive(Message)]
pub struct Function {
    #[prost(int32, tag = 1)]
    pub name: i32,
    #[prost(int32, tag = 3)]
    pub filename: i32,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(int32, tag = 1)]
    pub key: i32,
    #[prost(message, optional, tag = 2)]
    pub value: Option<AnyValue>,
}

#[derive(Message)]
pub struct Stack {
    /// Innermost first.
    #[prost(int32, repeated, tag = 1)]
    pub locations: Vec<i32>,
}

impl From<Value> for Option<AnyValue> {
    fn from(value: Value) -> Self {
        Some(AnyValue { value: Some(value) })
    }
}
