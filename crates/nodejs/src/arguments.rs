//! Arguments as JavaScript passes them. It has checked that each number is whole and in range.

use std::path::PathBuf;
use std::time::Duration;

use napi::bindgen_prelude::Uint8Array;
use napi::{Either, Env};
use napi_derive::napi;
use tollgate_bindings::{BanSpec, Error, LimitSpec, Request, RequestSpec, Settings, parse_policy};

use crate::error::throw;

pub(crate) type Bytes = Either<String, Uint8Array>;

pub(crate) fn bytes(value: &Bytes) -> &[u8] {
    match value {
        Either::A(text) => text.as_bytes(),
        Either::B(array) => array,
    }
}

pub(crate) fn duration(milliseconds: f64) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

#[napi(object, object_to_js = false)]
pub struct SettingsArgument {
    pub urls: Vec<String>,
    pub timeout_ms: Option<f64>,
    pub on_failure: Option<String>,
    pub instances: Option<u32>,
    pub max_memory: Option<f64>,
    pub ca_file: Option<String>,
    pub password_file: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct RequestArgument {
    pub limits: Vec<LimitArgument>,
    pub cost: Option<f64>,
    pub id: Option<Bytes>,
    pub keep_ms: Option<f64>,
    pub max_wait_ms: Option<f64>,
    pub ban: Option<BanArgument>,
    pub sync_ms: Option<f64>,
}

#[napi(object, object_to_js = false)]
pub struct LimitArgument {
    pub limit: String,
    pub name: Option<String>,
    pub units: Option<f64>,
    pub key: Option<Bytes>,
}

#[napi(object, object_to_js = false)]
pub struct BanArgument {
    pub strikes: f64,
    pub within_ms: f64,
    pub duration_ms: f64,
}

impl SettingsArgument {
    pub(crate) fn build(self) -> Result<Settings, Error> {
        let mut settings = Settings {
            timeout: self.timeout_ms.map(duration),
            max_memory: self.max_memory.map(|bytes| bytes as usize),
            ca_file: self.ca_file.map(PathBuf::from),
            password_file: self.password_file.map(PathBuf::from),
            ..Settings::default()
        };
        if !self.urls.is_empty() {
            settings.urls = Some(self.urls);
        }
        match self.on_failure.as_deref() {
            None => {}
            Some("throw") => settings.without_fallback = true,
            Some(name) => settings.policy = Some(parse_policy(name, self.instances.unwrap_or(1))?),
        }
        Ok(settings)
    }
}

impl RequestArgument {
    pub(crate) fn build(self, env: &Env) -> napi::Result<Request> {
        let spec = RequestSpec {
            limits: self.limits.into_iter().map(LimitSpec::from).collect(),
            cost: self.cost.map(|cost| cost as u64),
            id: self.id.map(|id| bytes(&id).to_vec()),
            keep: self.keep_ms.map(duration),
            max_wait: self.max_wait_ms.map(duration),
            ban: self.ban.map(BanSpec::from),
            sync: self.sync_ms.map(duration),
        };
        spec.build().map_err(|error| throw(env, error))
    }
}

impl From<LimitArgument> for LimitSpec {
    fn from(limit: LimitArgument) -> LimitSpec {
        LimitSpec {
            text: limit.limit,
            name: limit.name.map(String::into_bytes),
            units: limit.units.map(|units| units as u64),
            key: limit.key.map(|key| bytes(&key).to_vec()),
        }
    }
}

impl From<BanArgument> for BanSpec {
    fn from(ban: BanArgument) -> BanSpec {
        BanSpec {
            after: ban.strikes as u64,
            within: duration(ban.within_ms),
            duration: duration(ban.duration_ms),
        }
    }
}
