//! The record that declares a file's types. It is a tree of elements with attributes, as in XML.

use super::bytes::Bytes;
use super::types::{Field, Role, Type};
use indexmap::IndexSet;

const RECORD_TYPE: u64 = 0;

struct Element {
    name: &'static str,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
}

/// Without its size.
pub fn record(time: u64) -> Bytes {
    let classes = Element::new("metadata").children(Type::ALL.iter().copied().map(class));
    let region = Element::new("region").with("locale", "en_US").with("gmtOffset", 0);
    let (mut strings, mut tree) = (IndexSet::new(), Bytes::default());
    Element::new("root").children([classes, region]).encode(&mut strings, &mut tree);

    let (duration, metadata_id) = (0, 1);
    let mut record = Bytes::of(&[RECORD_TYPE, time, duration, metadata_id, strings.len() as u64]);
    strings.iter().for_each(|text| _ = record.string(text));
    record.append(&tree);
    record
}

fn class(of: Type) -> Element {
    let class = Element::new("class").with("name", of.name()).with("id", of.id());
    let class = match of.role() {
        Role::Value | Role::Constant => class,
        Role::SimpleConstant => class.with("simpleType", true),
        Role::Annotation | Role::ContentType => {
            let marker = (of.role() == Role::ContentType).then(|| annotation(Type::ContentType));
            class.with("superType", "java.lang.annotation.Annotation").children(marker)
        }
        Role::Event(label, path) => {
            let category = (0..).zip(path).fold(annotation(Type::Category), |category, (index, name)| {
                category.with(&format!("value-{index}"), name)
            });
            class.with("superType", "jdk.jfr.Event").children([annotation(Type::Label).with("value", label), category])
        }
    };
    class.children(of.fields().into_iter().map(field))
}

fn field(Field { name, label, of, unit, is_array }: Field) -> Element {
    let mut field = Element::new("field").with("name", name).with("class", of.id());
    if matches!(of.role(), Role::Constant | Role::SimpleConstant) {
        field = field.with("constantPool", true);
    }
    if is_array {
        field = field.with("dimension", 1);
    }
    let label = (!label.is_empty()).then(|| annotation(Type::Label).with("value", label));
    field.children(label).children(unit.map(|unit| annotation(unit.annotation).with("value", unit.value)))
}

fn annotation(of: Type) -> Element {
    Element::new("annotation").with("class", of.id())
}

impl Element {
    fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), children: Vec::new() }
    }

    fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.attributes.push((key.into(), value.to_string()));
        self
    }

    fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    fn encode(self, strings: &mut IndexSet<String>, out: &mut Bytes) {
        let mut number = |text: String| strings.insert_full(text).0 as u64;
        out.numbers(&[number(self.name.into()), self.attributes.len() as u64]);
        for (key, value) in self.attributes {
            out.numbers(&[number(key), number(value)]);
        }
        out.numbers(&[self.children.len() as u64]);
        self.children.into_iter().for_each(|child| child.encode(strings, out));
    }
}
