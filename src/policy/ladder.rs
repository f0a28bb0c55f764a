//! The routes that a step may take: the fastest first, and then ever sturdier ones. What the caller
//! has chosen stands in every one of them.

use super::facts::Hardware;
use super::tuning::DIGITS_IN_F32;
use crate::model::{BackendKind, Method, Options, Ordering, Precision, Preconditioner, Recipe};

/// A recipe, and where to run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub backend: BackendKind,
    pub recipe: Recipe,
}

/// `pressure` is the unknown that behaves like one, and `cpr_fits` whether the hardware can take CPR.
pub(super) fn ladder(options: &Options, hardware: Hardware, pressure: Option<usize>, cpr_fits: bool) -> Vec<Route> {
    use Method::{Bicgstab, Gmres};
    use Precision::{Double, Mixed, Single};
    let gpu = match hardware {
        Hardware::Cpu => None,
        Hardware::Gpu(gpu) => Some(gpu),
        Hardware::Fpga => return vec![fpga_route(options)],
    };
    let has_f64 = gpu.is_none_or(|gpu| gpu.has_f64);
    let route = |(method, preconditioner, ordering, precision)| {
        let needs_cpu = !has_f64 && options.precision == Precision::Auto && precision == Double;
        let (preconditioner, precision) =
            (or(options.preconditioner, preconditioner), or(options.precision, precision));
        let is_ordered = !matches!(preconditioner, Preconditioner::None | Preconditioner::Jacobi);
        let is_long = preconditioner != Preconditioner::Cpr && options.digits() > DIGITS_IN_F32;
        let recipe = Recipe {
            method: or(options.method, method),
            preconditioner,
            ordering: if is_ordered { or(options.ordering, ordering) } else { Ordering::None },
            precision,
            wide_vectors: precision == Double
                || (precision == Mixed && is_long && gpu.is_none_or(|gpu| gpu.has_fast_f64())),
            sweeps: options.sweeps,
            pressure,
        };
        Route { backend: if gpu.is_some() && !needs_cpu { BackendKind::Gpu } else { BackendKind::Cpu }, recipe }
    };
    let fastest = if pressure.is_some() && cpr_fits { Preconditioner::Cpr } else { Preconditioner::Dilu };
    let rungs = [
        (Bicgstab, fastest, Ordering::Tiles, if has_f64 { Mixed } else { Single }),
        (Bicgstab, fastest, Ordering::Tiles, Double),
        (Bicgstab, Preconditioner::Ilu0, Ordering::Levels, Double),
        (Gmres, Preconditioner::Ilu0, Ordering::Levels, Double),
        (Gmres, Preconditioner::None, Ordering::None, Double),
        (Bicgstab, Preconditioner::None, Ordering::None, Double),
    ];
    let mut routes = rungs.map(route).to_vec();
    routes.dedup();
    routes
}

/// The card knows one recipe.
fn fpga_route(options: &Options) -> Route {
    let recipe = Recipe {
        method: Method::Bicgstab,
        preconditioner: Preconditioner::Ilu0,
        ordering: options.ordering,
        precision: Precision::Double,
        wide_vectors: true,
        sweeps: 0,
        pressure: None,
    };
    Route { backend: BackendKind::Fpga, recipe }
}

/// The caller's choice, unless that is `Auto`.
fn or<T: Default + PartialEq>(chosen: T, otherwise: T) -> T {
    if chosen == T::default() { otherwise } else { chosen }
}
