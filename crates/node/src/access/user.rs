//! A user, and what it may do.

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Decide,
    Admin,
}

pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// What the user's keys may start with. `None` allows every key.
    pub(super) prefixes: Option<Vec<String>>,
}

impl User {
    /// A user who may run every command on every key.
    pub(super) fn unrestricted(name: &str) -> User {
        User {
            name: name.to_owned(),
            role: Role::Admin,
            prefixes: None,
        }
    }

    #[inline]
    pub(crate) fn has_every_key(&self) -> bool {
        self.prefixes.is_none()
    }

    /// Whether the user may use this key, and see it in a listing.
    #[inline]
    pub(crate) fn has_key(&self, key: &[u8]) -> bool {
        let Some(prefixes) = &self.prefixes else {
            return true;
        };
        prefixes
            .iter()
            .any(|prefix| key.starts_with(prefix.as_bytes()))
    }

    /// Whether this user may do all that `other` may.
    pub(crate) fn covers(&self, other: &User) -> bool {
        let has_its_keys = match &other.prefixes {
            Some(prefixes) => prefixes.iter().all(|start| self.has_key(start.as_bytes())),
            None => self.has_every_key(),
        };
        self.role >= other.role && has_its_keys
    }
}
