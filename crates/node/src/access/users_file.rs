//! The node's users, from the users file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tollgate_core::check_key;
use tollgate_net::SecretFileError;
use tollgate_net::users::{self, Fault, PasswordDigest, UserEntry};

use super::user::{DEFAULT_NAME, PEER_NAME, Role, User};

/// A key is compared with each prefix.
const MAX_PREFIXES: usize = 256;
const USER_FIELDS: [&str; 4] = ["name", "passwords", "role", "keys"];

pub(super) struct Account {
    pub(super) user: Arc<User>,
    pub(super) passwords: Vec<PasswordDigest>,
}

/// The accounts, by name.
pub(super) type NamedUsers = HashMap<String, Account>;

/// On a node that has a password of its own, the name `default` is taken.
pub(super) fn read_users_file(
    path: &Path,
    is_default_taken: bool,
) -> Result<NamedUsers, SecretFileError> {
    let mut accounts = NamedUsers::new();
    users::read_users_file(path, &USER_FIELDS, |entry| {
        let account = parse_account(entry)?;
        if is_default_taken && entry.name == DEFAULT_NAME {
            let cause = "the user default is already set by --password or --password-file";
            return Err(entry.fault(cause));
        }
        accounts.insert(entry.name.clone(), account);
        Ok(())
    })?;
    Ok(accounts)
}

fn parse_account(entry: &UserEntry) -> Result<Account, Fault> {
    if entry.name == PEER_NAME {
        let cause = format!("the name {PEER_NAME} is kept for other nodes");
        return Err(entry.fault_in("name", cause));
    }
    let role = entry.role(&Role::ALL, Role::name)?;
    let passwords = entry.passwords(|_| Ok(()))?;
    let user = Arc::new(User {
        name: entry.name.clone(),
        role,
        prefixes: entry.list("keys", MAX_PREFIXES, parse_prefix)?,
    });
    Ok(Account { user, passwords })
}

fn parse_prefix(prefix: &str) -> Result<String, String> {
    if prefix.is_empty() {
        return Err("a prefix cannot be empty; to allow every key, leave keys out".into());
    }
    if prefix.ends_with('*') {
        return Err("keys are prefixes, and not patterns: leave the * out".into());
    }
    check_key(prefix.as_bytes()).map_err(|error| error.to_string())?;
    Ok(prefix.to_owned())
}
