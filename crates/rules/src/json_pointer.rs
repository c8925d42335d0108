//! RFC 6901's path to a value, such as `/messages/0/role`.

/// The member's name, or the element's index, at each level of a pointer. There is at least one.
pub(crate) fn parse_keys(pointer: &str) -> Result<Vec<String>, &'static str> {
    let Some(path) = pointer.strip_prefix('/') else {
        return Err("a JSON pointer starts with /, as in json:/usage/total_tokens");
    };
    let mut after_tildes = path.split('~').skip(1);
    if after_tildes.any(|rest| !rest.starts_with(['0', '1'])) {
        return Err("a JSON pointer writes ~ as ~0, and a / in a key as ~1");
    }
    let unescape = |key: &str| key.replace("~1", "/").replace("~0", "~");
    Ok(path.split('/').map(unescape).collect())
}
