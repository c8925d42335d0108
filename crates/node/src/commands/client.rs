//! The `CLIENT` commands, which name and list connections.

use tollgate_protocol::{Args, ErrorReply};

use super::call::{Call, CommandResult};
use super::keyword::{is_keyword, syntax_error};
use crate::access::DEFAULT_NAME;
use crate::clients::Client;

const MAX_LABEL_BYTES: usize = 256;

pub(super) fn set_name(call: &mut Call, args: Args) -> CommandResult {
    call.client.labels.lock().name = parse_label(&args[0])?;
    call.out.ok();
    Ok(())
}

pub(super) fn get_name(call: &mut Call, _: Args) -> CommandResult {
    match call.client.labels.lock().name.as_str() {
        "" => call.out.null(),
        name => call.out.bulk(name),
    }
    Ok(())
}

pub(super) fn set_info(call: &mut Call, args: Args) -> CommandResult {
    let attribute = &args[0];
    let value = parse_label(&args[1])?;
    let mut labels = call.client.labels.lock();
    if is_keyword(attribute, "LIB-NAME") {
        labels.library = value;
    } else if is_keyword(attribute, "LIB-VER") {
        labels.library_version = value;
    } else {
        return Err(syntax_error(attribute, "LIB-NAME or LIB-VER"));
    }
    call.out.ok();
    Ok(())
}

pub(super) fn id(call: &mut Call, _: Args) -> CommandResult {
    call.out.integer(call.client.id);
    Ok(())
}

pub(super) fn info(call: &mut Call, _: Args) -> CommandResult {
    call.out.text(&describe(call.client));
    Ok(())
}

pub(super) fn list(call: &mut Call, _: Args) -> CommandResult {
    let mut clients = call.node.clients.list();
    let user = call.user();
    if !user.is_unrestricted() {
        clients.retain(|client| client.labels.lock().user.as_ref() == Some(&user.name));
    }
    let text: String = clients.iter().map(|client| describe(client)).collect();
    call.out.text(&text);
    Ok(())
}

/// Labels go into `CLIENT LIST`, where spaces and line ends have a meaning.
pub(super) fn parse_label(value: &[u8]) -> Result<String, ErrorReply> {
    if value.len() > MAX_LABEL_BYTES || !value.iter().all(u8::is_ascii_graphic) {
        return Err(ErrorReply::generic(format_args!(
            "Client names cannot contain spaces, newlines or special characters, \
             or more than {MAX_LABEL_BYTES} bytes."
        )));
    }
    Ok(String::from_utf8_lossy(value).into_owned())
}

/// A connection's line in `CLIENT LIST`.
fn describe(client: &Client) -> String {
    let labels = client.labels.lock();
    format!(
        "id={} addr={} laddr={} name={} age={} db=0 user={} lib-name={} lib-ver={}\n",
        client.id,
        client.peer_address,
        client.local_address,
        labels.name,
        client.connected_at.elapsed().as_secs(),
        labels.user.as_deref().unwrap_or(DEFAULT_NAME),
        labels.library,
        labels.library_version,
    )
}
