//! Reads a users file. The node and the rules service each have their own roles.
//!
//! It walks the TOML by hand, because serde's errors quote the faulty value, which may be a password.

mod entry;
mod password;

use std::collections::HashSet;
use std::path::Path;

use toml::de::DeTable;

use self::entry::check_fields;
pub use self::entry::{Fault, UserEntry};
pub use self::password::PasswordDigest;
use crate::SecretFileError;
use crate::secrets::read_secret_file;

const MAX_FILE_BYTES: usize = 4 << 20;

/// Gives each user to `add_user`. A user may have only the fields in `known_fields`.
pub fn read_users_file(
    path: &Path,
    known_fields: &[&str],
    add_user: impl FnMut(&UserEntry) -> Result<(), Fault>,
) -> Result<(), SecretFileError> {
    let bytes = read_secret_file(path, MAX_FILE_BYTES)?;
    parse_file(&bytes, known_fields, add_user).map_err(|fault| {
        let before = bytes.iter().take(fault.offset);
        SecretFileError::Line {
            path: path.into(),
            line: before.filter(|&&byte| byte == b'\n').count() + 1,
            cause: fault.cause,
        }
    })
}

fn parse_file(
    bytes: &[u8],
    known_fields: &[&str],
    mut add_user: impl FnMut(&UserEntry) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let text = str::from_utf8(bytes).map_err(|error| Fault {
        offset: error.valid_up_to(),
        cause: "it is not text in UTF-8".into(),
    })?;
    // Unlike the error's `Display`, its message does not quote the line.
    let file = DeTable::parse(text).map_err(|error| Fault {
        offset: error.span().map_or(0, |span| span.start),
        cause: format!("it is not valid TOML: {}", error.message()),
    })?;
    check_fields(file.get_ref(), &["users"])?;
    // An empty file is more likely a failed write than a wish to lock everybody out.
    let Some(entries) = file.get_ref().get("users") else {
        let cause = "there is no [[users]] entry; to have none, write users = []";
        return Err(Fault::at(&file, cause));
    };
    let Some(entries) = entries.get_ref().as_array() else {
        return Err(Fault::at(entries, "each user must start with [[users]]"));
    };
    let mut names = HashSet::new();
    for entry in entries {
        let user = UserEntry::new(entry, known_fields)?;
        if !names.insert(user.name.clone()) {
            return Err(user.fault(format!("a second user is named {}", user.name)));
        }
        add_user(&user)?;
    }
    Ok(())
}
