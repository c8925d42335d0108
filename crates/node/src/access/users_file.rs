//! Reads the users file.
//!
//! It walks the TOML by hand, because serde's errors quote the faulty value, which may be a password.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tollgate_core::check_key;
use tollgate_net::{MAX_SECRET_BYTES, SecretFileError, read_secret_file};
use tollgate_protocol::Quoted;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::password::PasswordDigest;
use super::user::{DEFAULT_NAME, PEER_NAME, Role, User};

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 256;
/// A login is compared with each password, and a key with each prefix.
const MAX_PASSWORDS: usize = 64;
const MAX_PREFIXES: usize = 256;
const DIGEST_SCHEME: &str = "sha256";
const USER_FIELDS: [&str; 4] = ["name", "passwords", "role", "keys"];

pub(super) struct Account {
    pub(super) user: Arc<User>,
    pub(super) passwords: Vec<PasswordDigest>,
}

/// The accounts, by name.
pub(super) type NamedUsers = HashMap<String, Account>;

type Value<'a> = Spanned<DeValue<'a>>;

/// What is wrong, and at which byte of the file.
struct Fault {
    offset: usize,
    cause: String,
}

impl Fault {
    fn at<T>(place: &Spanned<T>, cause: impl Into<String>) -> Fault {
        Fault {
            offset: place.span().start,
            cause: cause.into(),
        }
    }
}

/// On a node that has a password of its own, the name `default` is taken.
pub(super) fn read_users_file(
    path: &Path,
    is_default_taken: bool,
) -> Result<NamedUsers, SecretFileError> {
    let bytes = read_secret_file(path, MAX_FILE_BYTES)?;
    parse_file(&bytes, is_default_taken).map_err(|fault| {
        let before = bytes.iter().take(fault.offset);
        SecretFileError::Line {
            path: path.into(),
            line: before.filter(|&&byte| byte == b'\n').count() + 1,
            cause: fault.cause,
        }
    })
}

fn parse_file(bytes: &[u8], is_default_taken: bool) -> Result<NamedUsers, Fault> {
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
    let mut users = NamedUsers::new();
    for entry in entries {
        let account = parse_account(entry)?;
        let name = account.user.name.clone();
        if is_default_taken && name == DEFAULT_NAME {
            let cause = "the user default is already set by --password or --password-file";
            return Err(Fault::at(entry, cause));
        }
        if users.contains_key(&name) {
            return Err(Fault::at(entry, format!("a second user is named {name}")));
        }
        users.insert(name, account);
    }
    Ok(users)
}

fn parse_account(entry: &Value) -> Result<Account, Fault> {
    let Some(fields) = entry.get_ref().as_table() else {
        return Err(Fault::at(entry, "each user must start with [[users]]"));
    };
    check_fields(fields, &USER_FIELDS)?;
    let required = |field: &str| {
        let value = fields.get(field);
        value.ok_or_else(|| Fault::at(entry, format!("this user has no {field}")))
    };
    let name = parse_text(required("name")?, "name", parse_name)?;
    let role = parse_text(required("role")?, "role", parse_role)?;
    let listed = required("passwords")?;
    let passwords = parse_list(listed, "passwords", MAX_PASSWORDS, parse_password)?;
    if passwords.is_empty() {
        return Err(Fault::at(listed, "passwords must have at least one"));
    }
    let prefixes = match fields.get("keys") {
        Some(keys) => Some(parse_list(keys, "keys", MAX_PREFIXES, parse_prefix)?),
        None => None,
    };
    let user = Arc::new(User {
        name,
        role,
        prefixes,
    });
    Ok(Account { user, passwords })
}

/// A misspelt `keys` would otherwise give a user every key.
fn check_fields(table: &DeTable, known: &[&str]) -> Result<(), Fault> {
    for field in table.keys() {
        if !known.contains(&field.get_ref().as_ref()) {
            let name = Quoted(field.get_ref().as_bytes());
            let cause = format!("unknown field {name}; expected {}", known.join(", "));
            return Err(Fault::at(field, cause));
        }
    }
    Ok(())
}

fn parse_text<T>(
    value: &Value,
    what: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, Fault> {
    let Some(text) = value.get_ref().as_str() else {
        return Err(Fault::at(value, format!("{what} must be text in quotes")));
    };
    parse(text).map_err(|cause| Fault::at(value, cause))
}

fn parse_list<T>(
    value: &Value,
    field: &str,
    max_len: usize,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, Fault> {
    let Some(items) = value.get_ref().as_array() else {
        let cause = format!(r#"{field} must be a list, like ["…"]"#);
        return Err(Fault::at(value, cause));
    };
    if items.len() > max_len {
        let cause = format!("{field} may have at most {max_len} entries");
        return Err(Fault::at(value, cause));
    }
    let what = format!("each of {field}");
    items
        .iter()
        .map(|item| parse_text(item, &what, parse))
        .collect()
}

/// Names go into `CLIENT LIST` and error replies, where spaces and line ends have a meaning.
fn parse_name(name: &str) -> Result<String, String> {
    let has_gap = name.chars().any(|c| c.is_whitespace() || c.is_control());
    if has_gap || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(format!(
            "a name must have 1 to {MAX_NAME_BYTES} bytes, and no spaces"
        ));
    }
    if name == PEER_NAME {
        return Err(format!("the name {PEER_NAME} is kept for other nodes"));
    }
    Ok(name.to_owned())
}

fn parse_role(text: &str) -> Result<Role, String> {
    for role in Role::ALL {
        if text.trim().eq_ignore_ascii_case(role.name()) {
            return Ok(role);
        }
    }
    let text = Quoted(text.as_bytes());
    Err(format!(
        "unknown role {text}; expected read, decide or admin"
    ))
}

fn parse_password(text: &str) -> Result<PasswordDigest, String> {
    if !(1..=MAX_SECRET_BYTES).contains(&text.len()) {
        return Err(format!(
            "a password must have 1 to {MAX_SECRET_BYTES} bytes"
        ));
    }
    let digits = match text.trim().split_once(':') {
        Some((scheme, digits)) if scheme.eq_ignore_ascii_case(DIGEST_SCHEME) => digits.trim(),
        Some(_) | None => return Ok(PasswordDigest::of(text)),
    };
    let Some(digest) = PasswordDigest::from_hex(digits) else {
        return Err("sha256: must be followed by 64 hex digits".into());
    };
    // A script makes this digest when its variable is unset.
    if digest.is_among(&[PasswordDigest::of("")]) {
        return Err("this is the SHA-256 of an empty password".into());
    }
    Ok(digest)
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
