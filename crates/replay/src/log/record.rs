//! A line, split into named fields.

use std::borrow::Cow;

/// A name may be repeated. A value is empty if the line has `-` or `null` for it.
#[derive(Default)]
pub(super) struct Record<'a> {
    fields: Vec<Field<'a>>,
}

pub(super) struct Field<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) value: Cow<'a, [u8]>,
}

impl<'a> Record<'a> {
    pub(super) fn push(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, [u8]>>) {
        let mut value = value.into();
        if *value == *b"-" {
            value = Cow::Borrowed(b"");
        }
        let name = name.into();
        self.fields.push(Field { name, value });
    }

    pub(super) fn fields(&self) -> &[Field<'a>] {
        &self.fields
    }

    /// Whether it has one of these fields, even an empty one.
    pub(super) fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.get(name).is_some())
    }

    /// The values of these fields that are not empty, in the order of `names`.
    pub(super) fn values(&self, names: &[&str]) -> impl Iterator<Item = &[u8]> {
        let values = names.iter().filter_map(|name| self.get(name));
        values.filter(|value| !value.is_empty())
    }

    pub(super) fn first(&self, names: &[&str]) -> Option<&[u8]> {
        self.values(names).next()
    }

    fn get(&self, name: &str) -> Option<&[u8]> {
        let mut fields = self.fields.iter();
        let field = fields.find(|field| field.name.eq_ignore_ascii_case(name))?;
        Some(&field.value)
    }
}
