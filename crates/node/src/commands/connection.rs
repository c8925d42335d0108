//! Commands about the connection itself: the handshakes of Redis's clients.

use std::fmt::Write;

use tollgate_protocol::{Args, RespVersion, parse_whole};

use super::info::REDIS_VERSION;
use super::{Call, Outcome, Refusal, is, unexpected};
use crate::clients::{Client, Labels};
use crate::security::password_matches;
use crate::session::{Next, Settings};

const MAX_LABEL_BYTES: usize = 256;

pub(super) fn ping(call: &mut Call, args: Args) -> Outcome {
    match args.get(0) {
        Some(message) => call.out.bulk(message),
        None => call.out.simple("PONG"),
    }
    Ok(())
}

pub(super) fn echo(call: &mut Call, args: Args) -> Outcome {
    call.out.bulk(&args[0]);
    Ok(())
}

fn log_in(call: &mut Call, user: &[u8], attempt: &[u8]) -> Outcome {
    let matches = call
        .node
        .config
        .password
        .as_ref()
        .is_none_or(|password| password_matches(password, attempt));
    if !matches || user != b"default" {
        return Err(Refusal(
            "WRONGPASS invalid username-password pair or user is disabled.".into(),
        ));
    }
    call.settings.authenticated = true;
    Ok(())
}

pub(super) fn auth(call: &mut Call, args: Args) -> Outcome {
    match args.get(1) {
        Some(password) => log_in(call, &args[0], password)?,
        None if call.node.config.password.is_some() => log_in(call, b"default", &args[0])?,
        // Clients match this wording.
        None => {
            return Err(
                "AUTH <password> called without any password configured for the default user. \
                Are you sure your configuration is correct?"
                    .into(),
            );
        }
    }
    call.out.ok();
    Ok(())
}

pub(super) fn hello(call: &mut Call, args: Args) -> Outcome {
    let version = match args.get(0) {
        None => call.out.version,
        Some(b"2") => RespVersion::Resp2,
        Some(b"3") => RespVersion::Resp3,
        Some(_) => return Err(Refusal("NOPROTO unsupported protocol version".into())),
    };
    let (mut options, mut credentials, mut name) = (args.from(1), None, None);
    while let Some(option) = options.get(0) {
        options = match (options.get(1), options.get(2)) {
            (Some(user), Some(password)) if is(option, "AUTH") => {
                credentials = Some((user, password));
                options.from(3)
            }
            (Some(value), _) if is(option, "SETNAME") => {
                name = Some(label(value)?);
                options.from(2)
            }
            // The word is not echoed, as it may be a misplaced password.
            _ => {
                return Err(
                    "syntax error: HELLO takes AUTH username password, and SETNAME name".into(),
                );
            }
        };
    }
    if let Some((user, password)) = credentials {
        log_in(call, user, password)?;
    }
    if !call.settings.authenticated {
        return Err(Refusal(
            "NOAUTH HELLO must be called with the client already authenticated, or with AUTH"
                .into(),
        ));
    }
    if let Some(name) = name {
        call.seat.client.labels.lock().name = name;
    }
    let out = &mut *call.out;
    out.version = version;
    out.map(7);
    out.field("server").bulk("tollgate");
    out.field("version").bulk(REDIS_VERSION);
    out.field("proto").integer(version as u8);
    out.field("id").integer(call.seat.client.id);
    out.field("mode").bulk(call.node.mode());
    out.field("role").bulk("master");
    out.field("modules").array(0);
    Ok(())
}

pub(super) fn select(call: &mut Call, args: Args) -> Outcome {
    if parse_whole(&args[0]) != Some(0) {
        return Err("DB index is out of range".into());
    }
    call.out.ok();
    Ok(())
}

pub(super) fn reset(call: &mut Call, _: Args) -> Outcome {
    *call.settings = Settings::new(call.seat);
    call.seat.client.labels.lock().name.clear();
    call.out.version = RespVersion::default();
    call.out.simple("RESET");
    Ok(())
}

pub(super) fn quit(call: &mut Call, _: Args) -> Outcome {
    call.next = Next::Close;
    call.out.ok();
    Ok(())
}

/// Labels go into `CLIENT LIST`, where spaces and line ends have a meaning.
fn label(value: &[u8]) -> Result<String, Refusal> {
    if value.len() > MAX_LABEL_BYTES || !value.iter().all(u8::is_ascii_graphic) {
        let rule = "Client names cannot contain spaces, newlines or special characters";
        return Err(format!("{rule}, or more than {MAX_LABEL_BYTES} bytes.").into());
    }
    Ok(String::from_utf8_lossy(value).into_owned())
}

pub(super) fn set_name(call: &mut Call, args: Args) -> Outcome {
    call.seat.client.labels.lock().name = label(&args[0])?;
    call.out.ok();
    Ok(())
}

pub(super) fn get_name(call: &mut Call, _: Args) -> Outcome {
    match call.seat.client.labels.lock().name.as_str() {
        "" => call.out.null(),
        name => call.out.bulk(name),
    }
    Ok(())
}

pub(super) fn set_info(call: &mut Call, args: Args) -> Outcome {
    let (mut labels, value) = (call.seat.client.labels.lock(), label(&args[1])?);
    match &args[0] {
        attribute if is(attribute, "LIB-NAME") => labels.library = value,
        attribute if is(attribute, "LIB-VER") => labels.library_version = value,
        attribute => return Err(unexpected(attribute, "LIB-NAME or LIB-VER")),
    }
    call.out.ok();
    Ok(())
}

pub(super) fn id(call: &mut Call, _: Args) -> Outcome {
    call.out.integer(call.seat.client.id);
    Ok(())
}

fn describe(client: &Client, text: &mut String) {
    let Client {
        id, peer, local, ..
    } = client;
    let Labels {
        name,
        library,
        library_version,
    } = &*client.labels.lock();
    let age = client.since.elapsed().as_secs();
    let _ = writeln!(
        text,
        "id={id} addr={peer} laddr={local} name={name} age={age} db=0 lib-name={library} lib-ver={library_version}"
    );
}

pub(super) fn client_info(call: &mut Call, _: Args) -> Outcome {
    let mut text = String::new();
    describe(&call.seat.client, &mut text);
    call.out.text(&text);
    Ok(())
}

pub(super) fn client_list(call: &mut Call, _: Args) -> Outcome {
    let mut text = String::new();
    call.node
        .clients
        .list()
        .iter()
        .for_each(|client| describe(client, &mut text));
    call.out.text(&text);
    Ok(())
}
