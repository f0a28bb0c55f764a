//! The programs that a recipe's steps are made of. Each is recorded and compiled when it is first needed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use strum::VariantArray;

use super::iterate::{Iterate, OnDevice};
use crate::algorithm::{Convergence, Equation, Krylov, Parts, Preconditioning, RowWeights, krylov_method};
use crate::matrix::Partition;
use crate::model::{DeviceResult, Method};
use crate::program::{Device, Formulas, Linked, Matrix, Op, Program, Scalar, Vector, Workspace};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Job {
    SetUp {
        weights_are_given: bool,
    },
    /// The first residual of a pass, from the right-hand side or from the device's true residual.
    FirstResidual {
        from_zero: bool,
    },
    Application {
        index: usize,
        mode: Mode,
    },
    FormIterate,
    /// Zeroes the method's vectors.
    Clear,
    /// Leaves the best correction, and with an iterate on the device, the new iterate and its true residual.
    EndPass {
        from_zero: bool,
        /// It does nothing unless the method has stopped.
        is_early: bool,
        with_remainders: bool,
    },
    TrueResidual {
        with_remainders: bool,
    },
    /// z = M⁻¹ r.
    Precondition {
        parts: Parts,
    },
}

/// What distinguishes the applications of two passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mode {
    pub parts: Parts,
    pub is_weighted: bool,
}

/// What a method works on.
pub(super) struct Operands {
    pub a: Matrix,
    pub convergence: Convergence,
    pub iterate: Iterate,
    pub method: Box<dyn Krylov>,
    /// The method's x. Between passes it holds the device's true residual.
    pub correction: Vector,
    pub r: Vector,
    /// The method's own, and r.
    vectors: Vec<Vector>,
    /// These two are made when they are first needed.
    pub row_weights: Option<RowWeights>,
    pub z: Option<Vector>,
}

impl Operands {
    pub fn new(workspace: &mut Workspace, method: Method, restart: usize, a: Matrix) -> DeviceResult<Self> {
        // Their scalars travel to the host, and so must be among the first.
        let (convergence, iterate) = (Convergence::new(workspace), Iterate::new(workspace)?);
        workspace.assert_scalars_are_shared();
        let method = krylov_method(method, restart, workspace)?;
        Ok(Self {
            a,
            convergence,
            iterate,
            correction: workspace.device.vector(workspace.unknowns, method.iterate_width())?,
            method,
            r: workspace.vector()?,
            vectors: workspace.vectors.clone(),
            row_weights: None,
            z: None,
        })
    }

    pub fn on_device(&self) -> Option<OnDevice> {
        if let Iterate::Device(iterate) = self.iterate { Some(iterate) } else { None }
    }

    fn record(&self, job: Job, preconditioner: &Preconditioning) -> Program {
        let Self { a, ref convergence, ref method, correction, r, .. } = *self;
        let guard = match job {
            Job::Application { .. } => Scalar::STOP,
            Job::EndPass { is_early: true, .. } => Scalar::RUNNING,
            _ => Scalar::ZERO,
        };
        let mut recorded = Program { ops: Vec::new(), guard };
        let (program, parts) = (&mut recorded, Parts::default());
        let equation = Equation { a, x: correction, r, convergence, preconditioner, parts, row_weights: None };
        match job {
            Job::SetUp { weights_are_given } => preconditioner.set_up(program, weights_are_given),
            Job::FirstResidual { from_zero } => self.on_device().iter().for_each(|iterate| {
                program.multiple(r, iterate.residual_scale, if from_zero { iterate.rhs } else { correction });
            }),
            Job::Application { index, mode: Mode { parts, is_weighted } } => {
                let row_weights =
                    is_weighted.then(|| self.row_weights.expect("a weighted pass has loaded its weights"));
                method.application(program, &Equation { parts, row_weights, ..equation }, index);
            }
            Job::Clear => program.ops.extend(self.vectors.iter().copied().map(Op::Clear)),
            Job::FormIterate => method.form_iterate(program, &equation),
            Job::EndPass { from_zero, with_remainders, .. } => {
                method.form_iterate(program, &equation);
                method.restore_best(program, &equation);
                if let Some(iterate) = self.on_device() {
                    iterate.correct(program, correction, from_zero);
                    iterate.true_residual(program, a, with_remainders, correction);
                }
            }
            Job::TrueResidual { with_remainders } => self
                .on_device()
                .iter()
                .for_each(|iterate| iterate.true_residual(program, a, with_remainders, correction)),
            Job::Precondition { parts } => {
                preconditioner.apply(program, parts, self.z.expect("it is made before this job"), r)
            }
        }
        recorded
    }
}

pub(super) struct Programs {
    pub workspace: Workspace,
    pub operands: Operands,
    pub preconditioner: Preconditioning,
    pub partition: Arc<Partition>,
    linked: BTreeMap<Job, Linked>,
}

impl Programs {
    pub fn new(
        workspace: Workspace,
        operands: Operands,
        preconditioner: Preconditioning,
        partition: Arc<Partition>,
    ) -> Self {
        Self { workspace, operands, preconditioner, partition, linked: BTreeMap::new() }
    }

    pub fn device(&mut self) -> &mut dyn Device {
        &mut *self.workspace.device
    }

    pub fn prepare(&mut self, job: Job) -> DeviceResult<(&Linked, &mut dyn Device)> {
        let (device, first_like) = (&mut *self.workspace.device, |index| self.operands.method.first_like(index));
        let job = match job {
            Job::Application { index, mode } => Job::Application { index: first_like(index), mode },
            other => other,
        };
        let linked = match self.linked.entry(job) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Linked::new(self.operands.record(job, &self.preconditioner), device, &self.partition)?)
            }
        };
        Ok((linked, device))
    }

    pub async fn run(&mut self, job: Job) -> DeviceResult<()> {
        let (linked, device) = self.prepare(job)?;
        linked.run(device).await
    }
}

/// The jobs that between them hold all the kernels and formulas of a plain pass.
pub(super) fn typical_jobs(mode: Mode) -> impl Iterator<Item = Job> {
    (0..3).map(move |index| Job::Application { index, mode }).chain([Job::EndPass {
        from_zero: true,
        is_early: false,
        with_remainders: false,
    }])
}

/// The formulas of every method, recorded on stand-ins from `device`.
pub(crate) fn all_formulas(device: impl Fn() -> Box<dyn Device>) -> DeviceResult<Vec<Formulas>> {
    // Sums that no formulas follow are finished by these.
    let mut formulas = vec![Formulas::default()];
    for &method in Method::VARIANTS {
        let operands = Operands::new(&mut Workspace::new(device(), 0), method, 3, Matrix(0))?;
        for job in typical_jobs(Mode { parts: Parts::default(), is_weighted: false }).chain([Job::FormIterate]) {
            let ops = operands.record(job, &Preconditioning::none(operands.a)).ops.into_iter();
            formulas.extend(ops.filter_map(|op| if let Op::Formulas(own) = op { Some(own) } else { None }));
        }
    }
    Ok(formulas)
}
