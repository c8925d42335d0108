//! The changes that can be made to the service, one kind in each module. They all block.

mod blocks;
pub(crate) mod clients;
mod import;
pub(crate) mod one_client;
mod overrides;
mod rules;
mod store;
