//! `tollgate_limiter._native`: a thin wrapping of `tollgate-bindings`. The public classes are in
//! `python/tollgate_limiter`, and this module's types are in `_native.pyi` there.

mod arguments;
mod call;
mod completions;
mod decision;
mod errors;
mod gate;
mod limiter;
mod logs;
mod outcome;
mod request;
mod reservation;

use pyo3::prelude::*;

// The GIL is what keeps a fork from finding one of the bindings' locks held.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<call::Call>()?;
    module.add_class::<completions::Completions>()?;
    module.add_class::<decision::Decision>()?;
    module.add_class::<limiter::Limiter>()?;
    module.add_class::<reservation::Reservation>()?;
    module.add_function(wrap_pyfunction!(request::check_limit, module)?)?;
    gate::register(module)
}
