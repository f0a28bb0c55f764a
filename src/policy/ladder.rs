//! The routes that a step may take: the fastest first, and then ever sturdier ones. What the caller
//! has chosen stands in every one of them, but that a GPU without `f64` hands the CPU the rungs that need it.

use super::facts::{Facts, Hardware};
use super::tuning::{DIGITS_IN_F32, RESTART, SHORT_RESTART, STEPS_FOR_A_FULL_PLAN};
use crate::model::{BackendKind, Method, Options, Ordering, Precision, Preconditioner, Recipe};

/// A recipe, and where to run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub backend: BackendKind,
    pub recipe: Recipe,
}

/// What a GPU has shown of its memory and its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Room {
    #[default]
    Ample,
    /// It has run out of memory, and gets the leanest recipes.
    Tight,
    /// It has refused CPR for its size.
    NoneForCpr,
}

/// `pressure` is the unknown that behaves like one.
pub(super) fn ladder(facts: &Facts, pressure: Option<usize>, room: Room) -> Vec<Route> {
    let (Facts { options, hardware, .. }, block_size) = (*facts, facts.sample.row_sum_shares.len());
    use Method::{Bicgstab, Gmres};
    use Precision::{Double, Mixed, Single};
    let gpu = match hardware {
        Hardware::Cpu => None,
        Hardware::Gpu(gpu) => Some(gpu),
        Hardware::Fpga => return vec![fpga_route(options)],
    };
    let has_f64 = gpu.is_none_or(|gpu| gpu.has_f64);
    // With one unknown in a cell the cycle is nearly all the work, and a cheaper one wins.
    let is_lean = block_size == 1 || room == Room::Tight || options.expected_steps < STEPS_FOR_A_FULL_PLAN;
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
            restart: if options.method == Method::Auto && preconditioner == Preconditioner::Cpr {
                SHORT_RESTART
            } else {
                RESTART
            },
            is_lean: preconditioner == Preconditioner::Cpr && is_lean,
            keeps_remainders: precision == Mixed && gpu.is_some() && room != Room::Tight,
            couples_tiles: false,
            sweeps: options.sweeps,
            pressure,
        };
        Route { backend: if gpu.is_some() && !needs_cpu { BackendKind::Gpu } else { BackendKind::Cpu }, recipe }
    };
    let fastest =
        if pressure.is_some() && room != Room::NoneForCpr { Preconditioner::Cpr } else { Preconditioner::Dilu };
    let is_short = or(options.preconditioner, fastest) == Preconditioner::Cpr && room != Room::Tight;
    let rungs = [
        (if is_short { Gmres } else { Bicgstab }, fastest, Ordering::Tiles, if has_f64 { Mixed } else { Single }),
        (Bicgstab, fastest, Ordering::Tiles, Double),
        (Bicgstab, Preconditioner::Ilu0, Ordering::Levels, Double),
        (Gmres, Preconditioner::Ilu0, Ordering::Levels, Double),
        (Gmres, Preconditioner::None, Ordering::None, Double),
        (Bicgstab, Preconditioner::None, Ordering::None, Double),
    ];
    // The last two would only repeat a preconditioner that the caller has named.
    let routes = rungs[..if options.preconditioner == Preconditioner::Auto { 6 } else { 4 }]
        .iter()
        .copied()
        .map(route)
        .collect::<Vec<_>>();
    routes
        .iter()
        .enumerate()
        .filter(|(rung, route)| !routes[..*rung].contains(route))
        .map(|(_, &route)| route)
        .collect()
}

/// The card knows one recipe.
fn fpga_route(options: &Options) -> Route {
    let recipe = Recipe {
        method: Method::Bicgstab,
        preconditioner: Preconditioner::Ilu0,
        ordering: options.ordering,
        precision: Precision::Double,
        wide_vectors: true,
        restart: 0,
        is_lean: false,
        keeps_remainders: false,
        couples_tiles: false,
        sweeps: 0,
        pressure: None,
    };
    Route { backend: BackendKind::Fpga, recipe }
}

/// The caller's choice, unless that is `Auto`.
fn or<T: Default + PartialEq>(chosen: T, otherwise: T) -> T {
    if chosen == T::default() { otherwise } else { chosen }
}
