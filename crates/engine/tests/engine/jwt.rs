//! Tokens and their keys. scripts/interop has the other algorithms, with tokens from PyJWT.

mod issuer;
mod keys;
mod tokens;
