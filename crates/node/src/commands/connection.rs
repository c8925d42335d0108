//! Commands about the connection itself: the handshakes of Redis's clients.

use std::sync::Arc;

use tollgate_protocol::{Args, ErrorCode, ErrorReply, RespVersion, parse_whole};

use super::call::{Call, CommandResult, NextStep};
use super::client::parse_label;
use super::info::REDIS_VERSION;
use super::keyword::is_keyword;
use super::state::ConnectionState;
use crate::access::User;

/// Redis's clients match this wording.
const NO_PASSWORD_CONFIGURED: &str = "AUTH <password> called without any password configured for \
    the default user. Are you sure your configuration is correct?";

struct Credentials<'a> {
    user: &'a [u8],
    password: &'a [u8],
}

#[derive(Default)]
struct HelloOptions<'a> {
    credentials: Option<Credentials<'a>>,
    client_name: Option<String>,
}

pub(super) fn ping(call: &mut Call, args: Args) -> CommandResult {
    match args.get(0) {
        Some(message) => call.out.bulk(message),
        None => call.out.simple("PONG"),
    }
    Ok(())
}

pub(super) fn echo(call: &mut Call, args: Args) -> CommandResult {
    call.out.bulk(&args[0]);
    Ok(())
}

/// `AUTH [username] password`.
pub(super) fn auth(call: &mut Call, args: Args) -> CommandResult {
    let accounts = call.node.access.accounts();
    let user = match args.get(1) {
        Some(password) => accounts.log_in(&args[0], password),
        None => accounts.log_in_unnamed(&args[0]),
    };
    if user.is_none() && args.len() == 1 && accounts.is_open() {
        return Err(ErrorReply::generic(NO_PASSWORD_CONFIGURED));
    }
    finish_login(call, user)?;
    call.out.ok();
    Ok(())
}

/// `HELLO [protover [AUTH username password] [SETNAME name]]`.
pub(super) fn hello(call: &mut Call, args: Args) -> CommandResult {
    let version = match args.get(0) {
        None => call.out.version,
        Some(b"2") => RespVersion::Resp2,
        Some(b"3") => RespVersion::Resp3,
        Some(_) => {
            let detail = "unsupported protocol version";
            return Err(ErrorReply::new(ErrorCode::NoProto, detail));
        }
    };
    let options = parse_hello_options(args.skip(1))?;
    if let Some(credentials) = &options.credentials {
        let accounts = call.node.access.accounts();
        let user = accounts.log_in(credentials.user, credentials.password);
        finish_login(call, user)?;
    }
    if !call.state.is_authenticated() {
        let detail = "HELLO must be called with the client already authenticated, or with AUTH";
        return Err(ErrorReply::new(ErrorCode::NoAuth, detail));
    }
    if let Some(name) = options.client_name {
        call.client.labels.lock().name = name;
    }
    let mode = call.mode();
    let out = &mut *call.out;
    out.version = version;
    out.map(7);
    out.field("server").bulk("tollgate");
    out.field("version").bulk(REDIS_VERSION);
    out.field("proto").integer(version as u8);
    out.field("id").integer(call.client.id);
    out.field("mode").bulk(mode);
    out.field("role").bulk("master");
    out.field("modules").array(0);
    Ok(())
}

pub(super) fn select(call: &mut Call, args: Args) -> CommandResult {
    if parse_whole(&args[0]) != Some(0) {
        return Err(ErrorReply::generic("DB index is out of range"));
    }
    call.out.ok();
    Ok(())
}

pub(super) fn reset(call: &mut Call, _: Args) -> CommandResult {
    *call.state = ConnectionState::new(&call.node.access);
    let mut labels = call.client.labels.lock();
    labels.user = None;
    labels.name.clear();
    call.out.version = RespVersion::default();
    call.out.simple("RESET");
    Ok(())
}

pub(super) fn quit(call: &mut Call, _: Args) -> CommandResult {
    call.next = NextStep::Close;
    call.out.ok();
    Ok(())
}

/// For the commands that need only be accepted.
pub(super) fn accept(call: &mut Call, _: Args) -> CommandResult {
    call.out.ok();
    Ok(())
}

/// After a failed attempt, the connection keeps the login that it had.
fn finish_login(call: &mut Call, user: Option<Arc<User>>) -> Result<(), ErrorReply> {
    let Some(user) = user else {
        let detail = "invalid username-password pair or user is disabled.";
        return Err(ErrorReply::new(ErrorCode::WrongPass, detail));
    };
    call.client.labels.lock().user = Some(user.name.clone());
    call.state.set_user(Some(user));
    Ok(())
}

fn parse_hello_options(args: Args) -> Result<HelloOptions, ErrorReply> {
    let mut options = HelloOptions::default();
    let mut words = args.iter();
    while let Some(word) = words.next() {
        if is_keyword(word, "AUTH") {
            let user = words.next().ok_or_else(hello_syntax_error)?;
            let password = words.next().ok_or_else(hello_syntax_error)?;
            options.credentials = Some(Credentials { user, password });
        } else if is_keyword(word, "SETNAME") {
            let name = words.next().ok_or_else(hello_syntax_error)?;
            options.client_name = Some(parse_label(name)?);
        } else {
            return Err(hello_syntax_error());
        }
    }
    Ok(options)
}

/// It does not quote the faulty word, which may be a misplaced password.
fn hello_syntax_error() -> ErrorReply {
    ErrorReply::generic("syntax error: HELLO takes AUTH username password, and SETNAME name")
}
