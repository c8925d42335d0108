//! A user, and what it may do.

/// The user of `AUTH password`, and of a node that needs no login.
pub(crate) const DEFAULT_NAME: &str = "default";
/// The user that the cluster's secret logs in as.
pub(super) const PEER_NAME: &str = "(peer)";

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Read,
    Decide,
    Admin,
}

impl Role {
    pub(super) const ALL: [Role; 3] = [Role::Read, Role::Decide, Role::Admin];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Role::Read => "read",
            Role::Decide => "decide",
            Role::Admin => "admin",
        }
    }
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

    /// Whether the user may act on the whole node, and not only on its own part of it.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.role == Role::Admin && self.has_every_key()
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
