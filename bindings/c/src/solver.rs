//! The solver's handle and its functions.

use std::ffi::{c_char, CString};
use std::fmt::Display;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, TryLockError};

use krylith::{Error, Options, Phase, Report, Solver};
use serde_json::{Map, Value};

use crate::communicator::{Callbacks, KrylithCommunicator};
use crate::distribution::KrylithDistribution;
use crate::pointers::{self, Arrays};
use crate::status::{c_string, guard, Failure, KrylithStatus};
use crate::system::KrylithSystem;

/// Solves one system after another, and keeps what depends on the pattern between them.
/// Any thread may use it, but one at a time: a second call at the same time is refused.
pub struct KrylithSolver(Mutex<State>);

struct State {
    solver: Solver,
    report: Option<Report>,
    /// What the last report's `device` and `preconditioner` point to.
    names: [CString; 2],
    /// The last text handed out.
    text: CString,
}

/// The main figures of one solve. `krylith_solver_report` has the rest.
#[repr(C)]
pub struct KrylithReport {
    /// Whether the true residual meets the tolerance.
    pub converged: bool,
    /// In steps of 0.5 for BiCGStab.
    pub iterations: f64,
    /// |b - Ax| / |b|, recomputed in double precision from the caller's matrix and wells.
    pub reduction: f64,
    /// The mean factor by which an iteration cut the residual.
    pub convergence_rate: f64,
    /// The wall time, without opening the device and analysing the pattern.
    pub seconds: f64,
    /// The name of the device, valid until this solver's next solve.
    pub device: *const c_char,
    /// The preconditioner that it ended with, spelled as in the options. It is valid as long.
    pub preconditioner: *const c_char,
}

/// Text for people.
pub const KRYLITH_FORMAT_TEXT: u32 = 0;
/// One JSON object.
pub const KRYLITH_FORMAT_JSON: u32 = 1;

/// Makes a solver. `options` is a JSON object, "{}" for the defaults; an unknown key is an error.
/// On failure `*solver` is null.
///
/// # Safety
/// `options` is a C string, and `solver` points to a writable pointer.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_create(
    options: *const c_char,
    solver: *mut *mut KrylithSolver,
) -> KrylithStatus {
    guard(|| {
        // SAFETY: both are as the caller promises.
        let (out, options) = unsafe { (Place::cleared(solver)?, merged(&Options::default(), options)?) };
        out.fill(Solver::new(options)?);
        Ok(())
    })
}

/// Like `krylith_solver_create`, for a system that is spread over the ranks of `communicator`, which is copied.
///
/// All ranks make this call, and then the same calls to set options and to solve. Each gets the same status and message,
/// unless its communicator or solver is itself at fault. The options must be equal, except for `threads` and `device`.
///
/// # Safety
/// `options` is a C string, `communicator` does what its comments say, and `solver` points to a writable pointer.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_create_distributed(
    options: *const c_char,
    communicator: *const KrylithCommunicator,
    solver: *mut *mut KrylithSolver,
) -> KrylithStatus {
    guard(|| {
        // SAFETY: all three are as the caller promises.
        let (out, options, callbacks) =
            unsafe { (Place::cleared(solver), merged(&Options::default(), options), Callbacks::new(communicator)?) };
        // It takes a solver to tell the other ranks of bad options.
        let mut solver = Solver::with_communicator(callbacks, Options::default())?;
        let (out, options) = or_refuse(&mut solver, out.and_then(|out| Ok((out, options?))))?;
        solver.set_options(options)?;
        out.fill(solver);
        Ok(())
    })
}

/// Frees a solver and its device memory. As with `free`, null is allowed.
///
/// # Safety
/// `solver` is a live solver, and no call uses it now or later.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_destroy(solver: *mut KrylithSolver) {
    guard(|| {
        // SAFETY: it came from `Box::into_raw`, and the caller gives it up.
        drop((!solver.is_null()).then(|| unsafe { Box::from_raw(solver) }));
        Ok(())
    });
}

/// Changes the options that the JSON object names, and keeps the others. On failure none changes.
///
/// # Safety
/// `solver` is a live solver, and `options` is a C string.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_set_options(
    solver: *mut KrylithSolver,
    options: *const c_char,
) -> KrylithStatus {
    guard(|| {
        // SAFETY: it is as the caller promises.
        let solver = &mut unsafe { lock(solver) }?.solver;
        // SAFETY: likewise.
        let options = unsafe { merged(solver.options(), options) };
        let options = or_refuse(solver, options)?;
        Ok(solver.set_options(options)?)
    })
}

/// Solves `system` for `x`. A new pattern is noticed and analysed. `report` may be null; it is
/// filled in if the status is `KRYLITH_STATUS_OK` or `KRYLITH_STATUS_NOT_CONVERGED`. On several ranks, each gives
/// its own rows with global columns, and its whole wells.
///
/// # Safety
/// `solver` is a live solver, the arrays of `system` are as long as it says, and `x` has a value
/// for each scalar row.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_solve(
    solver: *mut KrylithSolver,
    system: *const KrylithSystem,
    x: *mut f64,
    report: *mut KrylithReport,
) -> KrylithStatus {
    // SAFETY: the promises are the same.
    unsafe { krylith_solver_solve_distributed(solver, system, &KrylithDistribution::GLOBAL_COLUMNS, x, report) }
}

/// Like `krylith_solver_solve`, but also for local columns and for wells that are split between ranks.
///
/// # Safety
/// `solver` is a live solver, the arrays of `system` and `distribution` are as long as those say, and `x` has a value
/// for each scalar row, and then for each unknown of each ghost.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_solve_distributed(
    solver: *mut KrylithSolver,
    system: *const KrylithSystem,
    distribution: *const KrylithDistribution,
    x: *mut f64,
    report: *mut KrylithReport,
) -> KrylithStatus {
    // SAFETY: the arrays are as long as the caller promises, and `x` is made a reference once none has overlapped it.
    let borrow = || unsafe {
        let (system, distribution) =
            (pointers::value(system, "system")?, pointers::value(distribution, "distribution")?);
        let out = (!report.is_null()).then(|| pointers::checked(report, "report")).transpose()?;
        let ghost_values = distribution.ghosts()?.saturating_mul(system.matrix.block_size);
        let (mut x, arrays) = Arrays::with_output(x, system.matrix.scalar_rows().saturating_add(ghost_values), "x")?;
        let mut borrowed = system.borrow(&arrays)?;
        distribution.add_to(&mut borrowed, &arrays)?;
        Ok((borrowed, x.as_mut(), out))
    };
    guard(|| {
        // SAFETY: it is as the caller promises.
        let mut state = unsafe { lock(solver) }?;
        state.report = None;
        let (borrowed, x, out) = or_refuse(&mut state.solver, borrow())?;
        let outcome = state.solver.solve(borrowed.system(), borrowed.rhs, x);
        let report = match &outcome {
            Ok(report) => Some(report),
            Err(Error::NotConverged(report)) => Some(&**report),
            Err(_) => None,
        };
        if let Some(report) = report {
            let figures = state.keep(report);
            if let Some(out) = out {
                // SAFETY: `out` is checked, and points to the caller's report.
                unsafe { out.write(figures) };
            }
        }
        Ok(outcome.map(drop)?)
    })
}

/// Gives the whole report of the last solve in a `KRYLITH_FORMAT_*`. `*text` is valid until the
/// next call on this solver.
///
/// # Safety
/// `solver` is a live solver, and `text` points to a writable pointer.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_report(
    solver: *mut KrylithSolver,
    format: u32,
    text: *mut *const c_char,
) -> KrylithStatus {
    let write = |state: &State| match &state.report {
        Some(report) => formatted(report, format),
        None => Err(Failure::input("there is no report: no solve has run, or the last was refused")),
    };
    // SAFETY: both are as the caller promises.
    guard(|| unsafe { hand_out(solver, text, write) })
}

/// Gives counts and times over this solver's life in a `KRYLITH_FORMAT_*`. `*text` is valid until
/// the next call on this solver.
///
/// # Safety
/// `solver` is a live solver, and `text` points to a writable pointer.
#[no_mangle]
pub unsafe extern "C" fn krylith_solver_statistics(
    solver: *mut KrylithSolver,
    format: u32,
    text: *mut *const c_char,
) -> KrylithStatus {
    // SAFETY: both are as the caller promises.
    guard(|| unsafe { hand_out(solver, text, |state| formatted(state.solver.statistics(), format)) })
}

/// Where the caller wants a new solver.
struct Place(NonNull<*mut KrylithSolver>);

impl Place {
    /// # Safety
    /// Unless it is null, `pointer` must stay writable.
    unsafe fn cleared(pointer: *mut *mut KrylithSolver) -> Result<Self, Failure> {
        let place = pointers::checked(pointer, "solver")?;
        // SAFETY: it is checked, and the caller vouches for the rest.
        unsafe { place.write(std::ptr::null_mut()) };
        Ok(Self(place))
    }

    fn fill(self, solver: Solver) {
        let state = State { solver, report: None, names: Default::default(), text: CString::default() };
        // SAFETY: as in `cleared`.
        unsafe { self.0.write(Box::into_raw(Box::new(KrylithSolver(Mutex::new(state))))) };
    }
}

/// The other ranks are inside the solver by now, and would wait there for a rank that returned on its own.
fn or_refuse<T>(solver: &mut Solver, arguments: Result<T, Failure>) -> Result<T, Failure> {
    arguments.map_err(|Failure(_, cause)| solver.refuse(cause).into())
}

impl State {
    fn keep(&mut self, report: &Report) -> KrylithReport {
        self.names = [c_string(&report.device), c_string(&report.preconditioner.to_string())];
        self.report = Some(report.clone());
        KrylithReport {
            converged: report.converged,
            iterations: report.iterations,
            reduction: report.reduction,
            convergence_rate: report.convergence_rate,
            seconds: report.times.get(Phase::Step).as_secs_f64(),
            device: self.names[0].as_ptr(),
            preconditioner: self.names[1].as_ptr(),
        }
    }
}

/// # Safety
/// Unless it is null, `solver` must live through `'a`.
unsafe fn lock<'a>(solver: *const KrylithSolver) -> Result<MutexGuard<'a, State>, Failure> {
    // SAFETY: the caller vouches for it.
    unsafe { pointers::value(solver, "solver") }?.0.try_lock().map_err(|cause| match cause {
        TryLockError::WouldBlock => Failure::input("another call is using this solver"),
        TryLockError::Poisoned(_) => {
            Failure(KrylithStatus::InternalError, "this solver has had an internal error; destroy it".into())
        }
    })
}

/// # Safety
/// Unless they are null, `solver` must be live and `text` writable.
unsafe fn hand_out(
    solver: *const KrylithSolver,
    text: *mut *const c_char,
    write: impl FnOnce(&State) -> Result<String, Failure>,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for it.
    let mut state = unsafe { lock(solver) }?;
    let out = pointers::checked(text, "text")?;
    state.text = c_string(&write(&state)?);
    // SAFETY: `out` is checked, and the caller vouches for it.
    unsafe { out.write(state.text.as_ptr()) };
    Ok(())
}

fn formatted(value: &(impl Display + serde::Serialize), format: u32) -> Result<String, Failure> {
    match format {
        KRYLITH_FORMAT_TEXT => Ok(value.to_string()),
        KRYLITH_FORMAT_JSON => {
            serde_json::to_string(value).map_err(|cause| Failure(KrylithStatus::InternalError, cause.to_string()))
        }
        _ => Err(Failure::input(format!("`format` is {format}, which is no KRYLITH_FORMAT_*"))),
    }
}

/// # Safety
/// Unless it is null, `changes` must be a C string.
unsafe fn merged(options: &Options, changes: *const c_char) -> Result<Options, Failure> {
    // SAFETY: the caller vouches for it.
    let changes = unsafe { pointers::text(changes, "options") }?.to_bytes();
    let merge = || {
        let mut all: Map<String, Value> = serde_json::from_value(serde_json::to_value(options)?)?;
        all.extend(serde_json::from_slice::<Map<String, Value>>(changes)?);
        // Read from the text, a fault is reported with its column, and a repeated key is refused.
        serde_json::from_slice::<Options>(changes)?;
        serde_json::from_value(all.into())
    };
    merge().map_err(|cause| Failure::input(format!("options: {cause}")))
}
