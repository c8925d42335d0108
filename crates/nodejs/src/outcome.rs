//! Turns the result of a call into JavaScript's values.

use napi::Env;
use napi::bindgen_prelude::{ToNapiValue, Unknown};
use napi_derive::napi;
use tollgate_bindings::Outcome;

use crate::calls::Calls;
use crate::error::throw;
use crate::http_messages::{Admission, ResponsePlan};
use crate::reports::{Count, FullDecision, KeyReport, NodeReport, milliseconds};
use crate::reservation::Reservation;

/// Gives or throws the next result that did not fit in its row.
#[napi(catch_unwind)]
pub fn next_value<'env>(env: &'env Env, calls: &Calls) -> napi::Result<Unknown<'env>> {
    match calls.next_result() {
        Ok(outcome) => to_javascript(env, outcome),
        Err(error) => Err(throw(env, error)),
    }
}

fn to_javascript(env: &Env, outcome: Outcome) -> napi::Result<Unknown<'_>> {
    match outcome {
        Outcome::Done => ().into_unknown(env),
        Outcome::Flag(flag) => flag.into_unknown(env),
        Outcome::Number(number) => (number as f64).into_unknown(env),
        Outcome::Duration(duration) => milliseconds(duration).into_unknown(env),
        Outcome::Decision(decision) => FullDecision::new(decision, &[]).into_unknown(env),
        Outcome::FullDecision(full) => {
            FullDecision::new(full.decision, &full.limits).into_unknown(env)
        }
        Outcome::Reservation(held) => Reservation::new(held).into_unknown(env),
        Outcome::Count(count) => Count::from(count).into_unknown(env),
        Outcome::KeyReport(report) => KeyReport::from(report).into_unknown(env),
        Outcome::NodeReports(reports) => {
            let reports: Vec<_> = reports.into_iter().map(NodeReport::from).collect();
            reports.into_unknown(env)
        }
        Outcome::Admission(admission) => Admission::from(admission).into_unknown(env),
        Outcome::ResponsePlan(plan) => ResponsePlan::from(plan).into_unknown(env),
    }
}
