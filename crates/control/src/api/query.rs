//! Reads the parameters that several routes' queries have.

use crate::problem::Problem;

/// A parameter that is left empty, as a form sends it, counts as absent.
pub(super) fn given(parameter: &str) -> Option<&str> {
    Some(parameter.trim()).filter(|text| !text.is_empty())
}

/// How many rows to give, if the query says.
pub(super) fn parse_limit(parameter: &str, max: u32) -> Result<Option<u32>, Problem> {
    let Some(text) = given(parameter) else {
        return Ok(None);
    };
    match text.parse() {
        Ok(limit) if (1..=max).contains(&limit) => Ok(Some(limit)),
        Ok(_) | Err(_) => Err(Problem::bad_request(format_args!(
            "limit must be a number from 1 to {max}"
        ))),
    }
}

/// What an id in a query may mean. A `+` that was not percent-encoded arrives as a space, and every
/// hashed id has one.
pub(super) fn id_spellings(id: &str) -> [String; 2] {
    [id.to_owned(), id.replace(' ', "+")]
}
