//! The native half of `_reservation.py`.

use std::borrow::Cow;

use pyo3::prelude::*;

use crate::call::Call;
use crate::decision::Decision;
use crate::request::true_costs_of;

/// Until it is handed over, dropping it gives everything back.
#[pyclass(frozen, weakref, module = "tollgate_limiter._native")]
pub(crate) struct Reservation {
    inner: tollgate_bindings::Reservation,
    #[pyo3(get)]
    decision: Py<Decision>,
}

impl Reservation {
    pub(crate) fn new(inner: tollgate_bindings::Reservation, decision: Py<Decision>) -> Self {
        Reservation { inner, decision }
    }
}

#[pymethods]
impl Reservation {
    #[getter]
    fn id(&self) -> Cow<'_, [u8]> {
        self.inner.id().into()
    }

    fn hand_over(&self) {
        self.inner.hand_over();
    }

    fn settle(&self, limits: &Bound<'_, PyAny>, cost: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(Call::new(self.inner.settle(true_costs_of(limits, cost)?)))
    }

    fn cancel(&self) -> Call {
        Call::new(self.inner.cancel())
    }

    fn renew(&self) -> Call {
        Call::new(self.inner.renew())
    }
}
