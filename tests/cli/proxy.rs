//! The reverse proxy, between callers and backends that misbehave.

mod hang_ups;
mod http2;
mod messages;
mod peers;
mod retries;
mod shedding;
