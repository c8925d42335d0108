//! What backends could take one field of a body to be.

use crate::error::PlanError;

const MAX_VALUES: usize = 16;

#[derive(Default)]
pub(crate) struct Field {
    /// No two are equal.
    values: Vec<Vec<u8>>,
    has_too_many_values: bool,
    /// Whether a backend could find a value that is not in `values`, as in JSON that breaks off.
    is_unreadable: bool,
}

impl Field {
    pub(super) fn add(&mut self, value: &[u8]) {
        if self.values.iter().any(|known| known == value) {
            return;
        }
        if self.values.len() == MAX_VALUES {
            self.has_too_many_values = true;
        } else {
            self.values.push(value.to_vec());
        }
    }

    pub(super) fn mark_unreadable(&mut self) {
        self.is_unreadable = true;
    }

    /// The values, unless there are too many to count a request under each.
    pub(crate) fn all_values(&self) -> Result<&[Vec<u8>], PlanError> {
        if self.has_too_many_values {
            return Err(PlanError::AmbiguousBody);
        }
        Ok(&self.values)
    }

    /// Whether a backend could find a value that passes `test`.
    pub(crate) fn may_satisfy(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.is_unreadable
            || self.has_too_many_values
            || self.values.iter().any(|value| test(value))
    }

    /// One for each value. An unreadable field has one more, in which it is missing.
    pub(super) fn reading_count(&self) -> usize {
        self.values.len() + usize::from(self.is_unreadable)
    }
}
