//! The bindings, driven as a host drives them. Each package's own tests cover forks and event loops.

mod calls;
mod exchanges;
mod reported_costs;
mod support;
