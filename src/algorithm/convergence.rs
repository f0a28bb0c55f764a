//! When a method stops. The device decides, at the exact application, and the host learns of it later.

use crate::model::DeviceResult;
use crate::program::{Array, CopyIf, Expr, Formulas, Op, Program, Scalar, Scalars, Vector, Workspace};

/// Why a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub(crate) enum Stop {
    Running,
    Reached,
    Limit,
    Breakdown,
    Stalled,
    /// By the host, for a monitor or for the pace.
    Interrupted,
}

/// What a pass is to achieve. All but the first two count applications of the preconditioner.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub target_norm: f64,
    /// The rounding unit of the working precision.
    pub epsilon: f64,
    pub least: usize,
    pub most: usize,
    /// Without a new best residual.
    pub patience: usize,
}

pub(crate) struct Convergence {
    target_norm: Scalar,
    pub epsilon: Scalar,
    least: Scalar,
    most: Scalar,
    patience: Scalar,
    pub applications: Scalar,
    pub first_norm: Scalar,
    pub norm: Scalar,
    best_norm: Scalar,
    best_application: Scalar,
    /// A ring with the latest norms, and the place of the next.
    history: Array,
    cursor: Scalar,
}

impl Convergence {
    /// The latest norms that are kept: more than two batches have.
    pub const HISTORY: usize = 48;
    /// Scalars count exactly up to here, even in `f32`.
    pub const LONGEST_RUN: usize = 1 << 24;

    pub fn new(workspace: &mut Workspace) -> Self {
        let [target_norm, epsilon, least, most, patience] = workspace.scalars();
        let [applications, first_norm, norm, best_norm, best_application, cursor] = workspace.scalars();
        let history = workspace.array(Self::HISTORY);
        Self {
            target_norm,
            epsilon,
            least,
            most,
            patience,
            applications,
            first_norm,
            norm,
            best_norm,
            best_application,
            history,
            cursor,
        }
    }

    /// Records the norm of the first residual.
    pub fn start(&self, formulas: &mut Formulas, norm: Expr) {
        formulas.set(self.first_norm, norm);
        formulas.set(self.norm, self.first_norm);
        formulas.set(self.best_norm, self.first_norm);
        require_usable(formulas, self.first_norm);
    }

    /// Counts an application whose iterate the method can go back to, and stops if that is due.
    pub fn test(&self, formulas: &mut Formulas, norm: Expr) {
        self.count(formulas, norm);
        formulas.when(self.norm.is_below(self.best_norm), |formulas| {
            formulas.set(self.best_norm, self.norm);
            formulas.set(self.best_application, self.applications);
        });
        self.stop_if_due(formulas);
        let waited = self.applications - self.best_application;
        formulas.stop_if(self.patience.max(self.best_application).is_below(waited), Stop::Stalled as u32);
    }

    /// Likewise in the middle of an iteration, whose iterate is not kept.
    pub fn test_halfway(&self, formulas: &mut Formulas, norm: Expr) {
        self.count(formulas, norm);
        self.stop_if_due(formulas);
    }

    fn count(&self, formulas: &mut Formulas, norm: Expr) {
        formulas.set(self.norm, norm);
        formulas.set(self.applications, self.applications + 1.0);
        formulas.set_element(self.history.at(self.cursor), self.norm);
        formulas.set(self.cursor, self.cursor + 1.0);
        formulas
            .when(Expr::from(Self::HISTORY as f64).is_at_most(self.cursor), |formulas| formulas.set(self.cursor, 0.0));
    }

    fn stop_if_due(&self, formulas: &mut Formulas) {
        let Self { norm, epsilon, applications, .. } = *self;
        // Rounding errors made at such a height would swamp the best residual.
        let has_diverged = norm.is_not_finite().or(self.best_norm.is_below(norm * epsilon));
        formulas.stop_if(has_diverged, Stop::Breakdown as u32);
        let may_end = self.least.is_at_most(applications).or(norm.is_at_most(self.first_norm * epsilon));
        formulas.stop_if(norm.is_at_most(self.target_norm).and(may_end), Stop::Reached as u32);
        formulas.stop_if(self.most.is_at_most(applications), Stop::Limit as u32);
    }

    /// The scalars that a pass starts from.
    pub fn first_scalars(&self, limits: Limits) -> Scalars {
        let mut scalars = Scalars::default();
        scalars[Scalar::RUNNING] = 1.0;
        (scalars[self.target_norm], scalars[self.epsilon]) = (limits.target_norm, limits.epsilon);
        for (scalar, count) in [(self.least, limits.least), (self.most, limits.most), (self.patience, limits.patience)]
        {
            scalars[scalar] = count as f64;
        }
        scalars
    }

    pub fn stop(&self, scalars: &Scalars) -> Stop {
        Stop::from_repr(scalars[Scalar::STOP] as u32).unwrap_or(Stop::Breakdown)
    }

    /// The norm after so many applications, if those are recent.
    pub fn norm_after(&self, scalars: &Scalars, applications: usize) -> f64 {
        scalars[self.history.scalar((applications - 1) % Self::HISTORY)]
    }

    /// A guess from the rate so far, and no more than twice those that are done.
    pub fn applications_left(&self, scalars: &Scalars) -> usize {
        let [first, now, target] = [self.first_norm, self.norm, self.target_norm].map(|norm| scalars[norm].ln());
        (scalars[self.applications] * ((now - target) / (first - now)).abs().min(2.0)) as usize
    }
}

/// A coefficient that is zero or not finite is a breakdown.
pub(super) fn require_usable(formulas: &mut Formulas, coefficient: Scalar) {
    formulas.stop_if(coefficient.is_not_finite().or(coefficient.abs().is_at_most(0.0)), Stop::Breakdown as u32);
}

/// The best iterate so far, for a method whose residual may rise.
pub(super) struct BestIterate {
    saved: Vector,
    is_to_copy: Scalar,
}

impl BestIterate {
    pub fn new(workspace: &mut Workspace) -> DeviceResult<Self> {
        Ok(Self { saved: workspace.wide_vector()?, is_to_copy: workspace.scalars::<1>()[0] })
    }

    /// Saves x, before it changes, if it is the best.
    pub fn save(&self, program: &mut Program, convergence: &Convergence, x: Vector) {
        let is_best = convergence.applications.is_at_most(convergence.best_application);
        program.formulas().set_flag(self.is_to_copy, is_best);
        program.push(Op::CopyIf(CopyIf { condition: self.is_to_copy, from: x, to: self.saved }));
    }

    /// Goes back to the saved iterate, if the method has ended on a worse one.
    pub fn restore(&self, program: &mut Program, convergence: &Convergence, x: Vector) {
        let Convergence { norm, best_norm, applications, .. } = *convergence;
        let is_worse = Expr::from(0.0).is_below(applications).and(norm.is_not_finite().or(best_norm.is_below(norm)));
        program.formulas().set_flag(self.is_to_copy, is_worse);
        program.push(Op::CopyIf(CopyIf { condition: self.is_to_copy, from: self.saved, to: x }));
    }
}
