//! Who is calling, and what each role may do. `api/permissions.rs` says what each route needs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use crate::problem::Problem;

/// What a request needs to be allowed to do.
#[derive(Clone, Copy)]
pub(crate) enum Permission {
    /// Nothing but a token.
    SignIn,
    /// Read the feed, which has hashes in place of ids.
    Follow,
    /// Send a gateway's report.
    Report,
    /// Read the rules, and the entry of a client whose id one has.
    ReadRules,
    /// Read anything, including the list of ids.
    Read,
    /// Change one client's plan, overrides, block or counters.
    Support,
    /// Change the rules, or many clients at once.
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Gateway,
    /// `TOLLGATE_RULES_TOKEN`: a gateway that may also read the rules. No user can have it.
    RulesToken,
    Read,
    Support,
    Admin,
}

impl Role {
    pub(crate) const OF_USERS: [Role; 4] = [Role::Gateway, Role::Read, Role::Support, Role::Admin];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Role::Gateway | Role::RulesToken => "gateway",
            Role::Read => "read",
            Role::Support => "support",
            Role::Admin => "admin",
        }
    }

    fn has(self, permission: Permission) -> bool {
        use Role::{Admin, Gateway, Read, RulesToken, Support};
        match permission {
            Permission::SignIn | Permission::Follow => true,
            Permission::Report => matches!(self, Gateway | RulesToken | Admin),
            Permission::ReadRules => matches!(self, RulesToken | Read | Support | Admin),
            Permission::Read => matches!(self, Read | Support | Admin),
            Permission::Support => matches!(self, Support | Admin),
            Permission::Admin => self == Admin,
        }
    }
}

/// Whose token a request has. A handler takes it as an argument, once the request has been allowed.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) name: Arc<str>,
    pub(crate) role: Role,
}

impl Caller {
    /// A user's name has no space, so no user can pass for one of the two tokens.
    pub(crate) fn admin_token() -> Caller {
        Caller {
            name: "admin token".into(),
            role: Role::Admin,
        }
    }

    pub(crate) fn rules_token() -> Caller {
        Caller {
            name: "rules token".into(),
            role: Role::RulesToken,
        }
    }

    pub(crate) fn require(&self, permission: Permission) -> Result<(), Problem> {
        if self.role.has(permission) {
            return Ok(());
        }
        Err(Problem::new(
            StatusCode::FORBIDDEN,
            self.refusal(permission),
        ))
    }

    fn refusal(&self, permission: Permission) -> String {
        if self.role == Role::RulesToken {
            return "this needs the admin token".into();
        }
        let mut allowed = Vec::new();
        for role in Role::OF_USERS {
            if role.has(permission) {
                allowed.push(role.name());
            }
        }
        format!(
            "this needs the role {}, and {} has the role {}",
            allowed.join(" or "),
            self.name,
            self.role.name()
        )
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Caller, Problem> {
        let caller = parts.extensions.get::<Caller>().cloned();
        caller.ok_or_else(|| Problem::internal("a public route has no caller"))
    }
}
