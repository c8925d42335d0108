//! What each route needs of its caller. A write that is not listed is for admins only.

use axum::http::Method;

use crate::roles::Permission;

pub(super) fn needed_for(method: &Method, path: &str) -> Permission {
    let Some(route) = path.strip_prefix("/v1/") else {
        return Permission::SignIn;
    };
    let segments: Vec<&str> = route.split('/').collect();
    if method.is_safe() {
        needed_to_read(&segments)
    } else {
        needed_to_write(&segments)
    }
}

fn needed_to_read(segments: &[&str]) -> Permission {
    match segments {
        ["me"] => Permission::SignIn,
        ["feed", ..] => Permission::Follow,
        ["clients", _, .., "details" | "usage"] => Permission::Read,
        ["rules", ..] | ["clients", _, ..] => Permission::ReadRules,
        _ => Permission::Read,
    }
}

fn needed_to_write(segments: &[&str]) -> Permission {
    match segments {
        ["reports"] => Permission::Report,
        // These have a body, but change nothing.
        ["rules", "dry-run" | "explain"] | ["store", "lookup"] => Permission::Read,
        ["clients", _, ..] | ["store", "reset" | "ban" | "unban"] => Permission::Support,
        _ => Permission::Admin,
    }
}
