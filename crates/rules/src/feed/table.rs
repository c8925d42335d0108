//! Encodes a table of clients as a list of ids and assignments, without making that list.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserializer, Serializer};

use crate::client_table::ClientTable;

pub(super) fn serialize<S: Serializer>(table: &ClientTable, out: S) -> Result<S::Ok, S::Error> {
    let mut list = out.serialize_seq(Some(table.len()))?;
    for client in table.iter() {
        list.serialize_element(&client)?;
    }
    list.end()
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<ClientTable, D::Error> {
    input.deserialize_seq(TableVisitor)
}

struct TableVisitor;

impl<'de> Visitor<'de> for TableVisitor {
    type Value = ClientTable;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of clients")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<ClientTable, A::Error> {
        let mut table = ClientTable::default();
        while let Some((id, assignment)) = list.next_element()? {
            table.insert(id, assignment);
        }
        Ok(table)
    }
}
