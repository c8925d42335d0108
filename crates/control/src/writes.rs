//! The changes that can be made to the service, one kind in each module. They all block.

pub(crate) mod clients;
mod import;
mod rules;
