//! One `[[users]]` entry, and its fields.

use tollgate_protocol::Quoted;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::password::PasswordDigest;
use crate::MAX_SECRET_BYTES;

const MAX_NAME_BYTES: usize = 256;
/// A login is compared with each password.
const MAX_PASSWORDS: usize = 64;
const DIGEST_SCHEME: &str = "sha256";

type Value<'a> = Spanned<DeValue<'a>>;

/// What is wrong, and at which byte of the file.
pub struct Fault {
    pub(super) offset: usize,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn at<T>(place: &Spanned<T>, cause: impl Into<String>) -> Fault {
        Fault {
            offset: place.span().start,
            cause: cause.into(),
        }
    }
}

/// One user in the file.
pub struct UserEntry<'a> {
    /// It has no spaces.
    pub name: String,
    entry: &'a Value<'a>,
}

impl<'a> UserEntry<'a> {
    pub(super) fn new(entry: &'a Value<'a>, known_fields: &[&str]) -> Result<UserEntry<'a>, Fault> {
        let Some(fields) = entry.get_ref().as_table() else {
            return Err(Fault::at(entry, "each user must start with [[users]]"));
        };
        check_fields(fields, known_fields)?;
        let name = parse_text(required(entry, "name")?, "name", parse_name)?;
        Ok(UserEntry { name, entry })
    }

    /// The one of `roles` whose name the user has, in any case.
    pub fn role<R: Copy>(&self, roles: &[R], name_of: fn(R) -> &'static str) -> Result<R, Fault> {
        let parse = |text: &str| parse_role(text, roles, name_of);
        parse_text(required(self.entry, "role")?, "role", parse)
    }

    /// At least one. `check` gives a reason to refuse a password that is not written as a digest.
    pub fn passwords(
        &self,
        check: fn(&str) -> Result<(), &'static str>,
    ) -> Result<Vec<PasswordDigest>, Fault> {
        let listed = required(self.entry, "passwords")?;
        let parse = |text: &str| parse_password(text, check);
        let passwords = parse_list(listed, "passwords", MAX_PASSWORDS, parse)?;
        if passwords.is_empty() {
            return Err(Fault::at(listed, "passwords must have at least one"));
        }
        Ok(passwords)
    }

    /// A list of texts, which may be left out.
    pub fn list<T>(
        &self,
        field: &str,
        max_len: usize,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<Vec<T>>, Fault> {
        match self.entry.get_ref().get(field) {
            Some(value) => Ok(Some(parse_list(value, field, max_len, parse)?)),
            None => Ok(None),
        }
    }

    /// A fault of the user as a whole.
    pub fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault::at(self.entry, cause)
    }

    /// A fault on the line of one of its fields.
    pub fn fault_in(&self, field: &str, cause: impl Into<String>) -> Fault {
        Fault::at(self.entry.get_ref().get(field).unwrap_or(self.entry), cause)
    }
}

fn required<'a>(entry: &'a Value<'a>, field: &str) -> Result<&'a Value<'a>, Fault> {
    let value = entry.get_ref().get(field);
    value.ok_or_else(|| Fault::at(entry, format!("this user has no {field}")))
}

/// A misspelt `keys` would otherwise give a user every key.
pub(super) fn check_fields(table: &DeTable, known: &[&str]) -> Result<(), Fault> {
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
    parse: impl Fn(&str) -> Result<T, String>,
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
    parse: impl Fn(&str) -> Result<T, String>,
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
        .map(|item| parse_text(item, &what, &parse))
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
    Ok(name.to_owned())
}

fn parse_role<R: Copy>(
    text: &str,
    roles: &[R],
    name_of: fn(R) -> &'static str,
) -> Result<R, String> {
    let mut names = Vec::new();
    for &role in roles {
        if text.trim().eq_ignore_ascii_case(name_of(role)) {
            return Ok(role);
        }
        names.push(name_of(role));
    }
    let text = Quoted(text.as_bytes());
    let last = names.pop().unwrap_or_default();
    Err(format!(
        "unknown role {text}; expected {} or {last}",
        names.join(", ")
    ))
}

fn parse_password(
    text: &str,
    check: fn(&str) -> Result<(), &'static str>,
) -> Result<PasswordDigest, String> {
    if !(1..=MAX_SECRET_BYTES).contains(&text.len()) {
        return Err(format!(
            "a password must have 1 to {MAX_SECRET_BYTES} bytes"
        ));
    }
    let digits = match text.trim().split_once(':') {
        Some((scheme, digits)) if scheme.eq_ignore_ascii_case(DIGEST_SCHEME) => digits.trim(),
        Some(_) | None => {
            check(text)?;
            return Ok(PasswordDigest::of(text));
        }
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
