//! The HTTP methods that a rule or a cost applies to.

use crate::name::is_word;

/// A set of methods. The default matches every method.
#[derive(Clone, Debug, Default)]
pub(crate) struct Methods {
    /// In upper case. An empty list matches every method.
    names: Vec<String>,
}

impl Methods {
    /// Takes names from [`parse_method`].
    pub(crate) fn new(names: Vec<String>) -> Methods {
        Methods { names }
    }

    pub(crate) fn is_any(&self) -> bool {
        self.names.is_empty()
    }

    /// Letter case is ignored, and `GET` covers `HEAD`.
    pub(crate) fn matches(&self, method: &[u8]) -> bool {
        if self.names.is_empty() {
            return true;
        }
        self.names.iter().any(|name| {
            method.eq_ignore_ascii_case(name.as_bytes())
                || (name == "GET" && method.eq_ignore_ascii_case(b"HEAD"))
        })
    }
}

pub(crate) fn parse_method(text: &str) -> Result<String, &'static str> {
    if !is_word(text) {
        return Err("expected one method, such as POST");
    }
    Ok(text.to_ascii_uppercase())
}
