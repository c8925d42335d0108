//! The service's named users, from the users file. Each of a user's passwords is a token.

use std::collections::HashMap;
use std::path::Path;

use tollgate_net::reload::watch_files;
use tollgate_net::users::{Fault, PasswordDigest, UserEntry, read_users_file};
use tollgate_net::{Live, SecretFileError, check_token};

use crate::roles::{Caller, Role};

const USER_FIELDS: [&str; 3] = ["name", "passwords", "role"];

/// The users in a file.
#[derive(Default)]
pub struct Users {
    /// The time of a lookup depends on a digest, which says nothing about a token.
    by_token: HashMap<PasswordDigest, Caller>,
}

impl Users {
    /// Reads the file, and keeps it current.
    pub fn watch(path: &Path) -> Result<Live<Users>, SecretFileError> {
        let file = path.to_owned();
        watch_files(path, &[], move || {
            let mut users = Users::default();
            read_users_file(&file, &USER_FIELDS, |entry| users.add(entry))?;
            Ok(users)
        })
    }

    fn add(&mut self, entry: &UserEntry) -> Result<(), Fault> {
        let caller = Caller {
            name: entry.name.as_str().into(),
            role: entry.role(&Role::OF_USERS, Role::name)?,
        };
        for token in entry.passwords(check_password)? {
            // A request has no name in it, so its token alone must say who sent it.
            if let Some(other) = self.by_token.insert(token, caller.clone())
                && other.name != caller.name
            {
                let cause = format!("{} has the same token as {}", caller.name, other.name);
                return Err(entry.fault_in("passwords", cause));
            }
        }
        Ok(())
    }

    pub(crate) fn find(&self, token: PasswordDigest) -> Option<Caller> {
        self.by_token.get(&token).cloned()
    }
}

fn check_password(password: &str) -> Result<(), &'static str> {
    // HTTP drops the spaces round a header's value, so nobody could send such a token.
    if password.trim() != password {
        return Err("a token cannot start or end with a space");
    }
    check_token(password)
}
