//! One HTTP request, from its head to the last byte of its response.
//!
//! ```text
//! Arrived ──admit──> Admitted ──respond──> Responding ──finish──> Ended
//!  │   ^
//!  └───┘ NeedsBody, push_body           A refusal, `fail` and `close` also end it.
//! ```

use std::mem;
use std::sync::Arc;

use http::{Response, StatusCode};
use parking_lot::Mutex;
use tollgate_engine::{
    BodyBuffer, BodyError, ReportedCosts, Responder, ResponseWatch, Verdict, problem,
};
use tollgate_rules::RuleSet;

use super::RunningGate;
use super::headers::{Header, HeaderChanges, to_map};
use super::messages::{Admission, HttpRequest, RequestHead, ResponsePlan};
use crate::process::ProcessBound;
use crate::{Call, Error, Outcome};

/// A request under a [`Gate`](super::Gate). The host makes one call on it at a time, but may use
/// the methods that give no call at any moment. Dropping it [closes](Exchange::close) it.
pub struct Exchange {
    shared: Arc<ProcessBound<Shared>>,
}

struct Shared {
    gate: Arc<ProcessBound<RunningGate>>,
    costs: ReportedCosts,
    /// Frameworks make a body for `HEAD` too, which the server drops.
    sends_body: bool,
    state: Mutex<State>,
}

struct State {
    stage: Stage,
    is_caller_gone: bool,
}

enum Stage {
    Arrived(Box<Arrival>),
    Admitted(Verdict, Responder),
    Responding(Box<ResponseWatch>),
    /// A call has the stage, and will put the next one in its place.
    InCall,
    Ended,
}

struct Arrival {
    head: RequestHead,
    reading: Option<BodyReading>,
}

struct BodyReading {
    /// Those that asked for the body also decide.
    rules: Arc<RuleSet>,
    body: Result<BodyBuffer, BodyError>,
}

impl Exchange {
    pub(super) fn new(gate: Arc<ProcessBound<RunningGate>>, request: HttpRequest) -> Exchange {
        let sends_body = request.method != b"HEAD";
        let arrival = Arrival {
            head: RequestHead::new(request),
            reading: None,
        };
        let state = State {
            stage: Stage::Arrived(Box::new(arrival)),
            is_caller_gone: false,
        };
        let driver = gate.driver();
        let shared = Shared {
            gate,
            costs: ReportedCosts::default(),
            sends_body,
            state: Mutex::new(state),
        };
        Exchange {
            shared: Arc::new(ProcessBound::new(shared, driver)),
        }
    }

    /// Decides the request, and holds it if a queue asks for that. Gives [`Outcome::Admission`].
    /// If the call is cancelled, the request costs nothing.
    pub fn admit(&self) -> Call {
        let shared = self.shared.clone();
        Call::new(shared.driver(), async move {
            let Stage::Arrived(arrival) = shared.take_stage() else {
                return Err(Error::invalid("this request has been decided or closed"));
            };
            let (admission, stage) = shared.admit(arrival).await;
            shared.put_stage(stage);
            Ok(Outcome::Admission(admission))
        })
    }

    /// Takes the next piece of a body that is needed, and says whether more is wanted. The host
    /// keeps the pieces for the application.
    pub fn push_body(&self, bytes: &[u8]) -> bool {
        let mut wants_more = false;
        self.change_body(|body| {
            if let Ok(buffer) = body {
                match buffer.push(bytes) {
                    Ok(()) => wants_more = buffer.wants_more(),
                    Err(error) => *body = Err(error),
                }
            }
        });
        wants_more
    }

    /// Says that a body that is needed broke off, or did not come within
    /// [`BODY_TIMEOUT`](crate::BODY_TIMEOUT). The next [`admit`](Exchange::admit) refuses it.
    pub fn fail_body(&self, error: BodyError) {
        self.change_body(|body| *body = Err(error));
    }

    /// See [`ReportedCosts::is_expected`]. A request under several gates gives its report to those
    /// that expect it.
    pub fn expects_cost(&self, name: Option<&str>) -> bool {
        let rules = self.shared.gate.rules.latest();
        rules.is_some_and(|rules| ReportedCosts::is_expected(&rules, name))
    }

    /// Reports the request's true cost, until the exchange ends. See [`ReportedCosts::set`].
    pub fn set_cost(&self, cost: u64, rule: Option<String>) {
        if let Some(rules) = self.shared.gate.rules.latest() {
            ReportedCosts::check_against(&rules, rule.as_deref());
        }
        self.shared.costs.set(cost, rule);
    }

    /// Settles what the response's head decides. Gives [`Outcome::ResponsePlan`].
    pub fn respond(&self, status: u16, headers: &[Header]) -> Call {
        let shared = self.shared.clone();
        let before = to_map(headers);
        Call::new(shared.driver(), async move {
            let (verdict, responder) = match shared.take_stage() {
                Stage::Admitted(verdict, responder) => (verdict, responder),
                other => {
                    shared.put_stage(other);
                    return Ok(Outcome::ResponsePlan(ResponsePlan::default()));
                }
            };
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            let mut response = Response::new(());
            *response.headers_mut() = before.clone();
            let watch = verdict.respond(status, response.headers_mut()).await;
            let response = responder.finish(response, || ());
            let plan = ResponsePlan {
                changes: HeaderChanges::between(&before, response.headers()),
                is_watched: watch.is_some(),
            };
            shared.put_stage(match watch {
                Some(watch) => Stage::Responding(Box::new(watch)),
                None => Stage::Ended,
            });
            Ok(Outcome::ResponsePlan(plan))
        })
    }

    /// Reads the next piece of the response's body. If it gives true, the caller will take that
    /// piece for the last, so [finish](Exchange::finish) before sending it.
    pub fn read_data(&self, bytes: &[u8]) -> bool {
        let Stage::Responding(watch) = &mut self.shared.state.lock().stage else {
            return false;
        };
        if !self.shared.sends_body {
            return false;
        }
        watch.read_data(bytes);
        watch.is_complete()
    }

    /// Reads the response's trailers.
    pub fn read_trailers(&self, trailers: &[Header]) {
        if let Stage::Responding(watch) = &mut self.shared.state.lock().stage {
            watch.read_trailers(&to_map(trailers));
        }
    }

    /// Says that the response is whole, and settles it. It may be repeated. Gives [`Outcome::Done`].
    pub fn finish(&self) -> Call {
        let shared = self.shared.clone();
        Call::new(shared.driver(), async move {
            if let Stage::Responding(watch) = shared.end() {
                watch.finish().await;
            }
            Ok(Outcome::Done)
        })
    }

    /// Says that the application has raised an exception. Before the response's head, that counts as
    /// a 500. After it, the response was cut short. Gives [`Outcome::Done`].
    pub fn fail(&self) -> Call {
        let shared = self.shared.clone();
        Call::new(shared.driver(), async move {
            if let Stage::Admitted(verdict, _) = shared.end() {
                let status = StatusCode::INTERNAL_SERVER_ERROR;
                verdict.settle(status, &Default::default()).await;
            }
            Ok(Outcome::Done)
        })
    }

    /// Frees the request's places. The application may go on, and its response is still settled.
    pub fn caller_left(&self) {
        let _runtime = self.shared.driver().enter();
        let mut state = self.shared.state.lock();
        state.is_caller_gone = true;
        state.stage.free_places();
    }

    /// Ends the exchange without waiting, if it has not ended. Its places are freed, and it is
    /// charged what is known.
    pub fn close(&self) {
        self.shared.driver().discard(self.shared.end());
    }

    fn change_body(&self, change: impl FnOnce(&mut Result<BodyBuffer, BodyError>)) {
        if let Stage::Arrived(arrival) = &mut self.shared.state.lock().stage
            && let Some(reading) = &mut arrival.reading
        {
            change(&mut reading.body);
        }
    }
}

impl Shared {
    async fn admit(&self, mut arrival: Box<Arrival>) -> (Admission, Stage) {
        if let Some(BodyReading { rules, body }) = &arrival.reading {
            return match body {
                Ok(body) => self.decide(rules, &arrival.head, Some(body.as_ref())).await,
                Err(error) => {
                    let responder = Responder::new(rules, &arrival.head.headers);
                    refused(responder.finish(error.to_response(), String::new))
                }
            };
        }
        let Some(rules) = self.gate.rules.current().await else {
            return self.decide_without_rules();
        };
        let Some(limit) = rules.body_limit(&arrival.head.info(None)) else {
            return self.decide(&rules, &arrival.head, None).await;
        };
        let body = Ok(BodyBuffer::new(limit));
        arrival.reading = Some(BodyReading { rules, body });
        (Admission::NeedsBody, Stage::Arrived(arrival))
    }

    async fn decide(
        &self,
        rules: &RuleSet,
        head: &RequestHead,
        body: Option<&[u8]>,
    ) -> (Admission, Stage) {
        let responder = Responder::new(rules, &head.headers);
        let engine = &self.gate.engine;
        let admitted = engine.admit_reporting_request(rules, head.info(body), self.costs.clone());
        let mut verdict = match admitted.await {
            Ok(verdict) => verdict,
            Err(refusal) => return refused(responder.refuse(&refusal)),
        };
        verdict.go_ahead();
        let mut headers = head.headers.clone();
        verdict.prepare_request(&mut headers);
        let admission = Admission::Admitted {
            changes: HeaderChanges::between(&head.headers, &headers),
            holds_places: verdict.holds_places(),
        };
        (admission, Stage::Admitted(verdict, responder))
    }

    fn decide_without_rules(&self) -> (Admission, Stage) {
        if self.gate.fails_closed {
            let cause = "the rate limiter has not been able to load its rules";
            return refused(problem(StatusCode::SERVICE_UNAVAILABLE, cause));
        }
        let admission = Admission::Admitted {
            changes: HeaderChanges::default(),
            holds_places: false,
        };
        (admission, Stage::Ended)
    }

    fn take_stage(&self) -> Stage {
        mem::replace(&mut self.state.lock().stage, Stage::InCall)
    }

    /// Applies what the host has said while a call had the stage.
    fn put_stage(&self, mut stage: Stage) {
        let mut state = self.state.lock();
        if state.is_caller_gone {
            stage.free_places();
        }
        if matches!(state.stage, Stage::InCall) {
            state.stage = stage;
        }
    }

    fn end(&self) -> Stage {
        mem::replace(&mut self.state.lock().stage, Stage::Ended)
    }
}

impl Stage {
    fn free_places(&mut self) {
        match self {
            Stage::Admitted(verdict, _) => verdict.free_places(),
            Stage::Responding(watch) => watch.free_places(),
            Stage::Arrived(_) | Stage::InCall | Stage::Ended => {}
        }
    }
}

fn refused(response: Response<String>) -> (Admission, Stage) {
    (Admission::Refused(response.into()), Stage::Ended)
}
