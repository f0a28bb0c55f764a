//! The Krylov methods and the refinement around them, each written once for every device.

mod batches;
mod bicgstab;
mod gmres;
pub(crate) mod refinement;

use self::bicgstab::Bicgstab;
use self::gmres::Gmres;
use crate::backend::state::{BEST_NORM, NORM, RESTART, SOLUTION_SCALE, State, Stop};
use crate::backend::{DeviceResult, Exchange, Kernels, Observer};
use crate::preconditioner::Built;
use crate::{Method, Viewer};

pub(crate) struct Operators<'a, K: Kernels> {
    pub matrix: &'a mut K::Matrix,
    pub preconditioner: &'a mut Built<K>,
}

/// A method with its vectors. A step is one application of the preconditioner.
pub(crate) enum Krylov<K: Kernels> {
    Bicgstab(Bicgstab<K>),
    Gmres(Gmres<K>),
}

pub(crate) struct End {
    pub steps: u32,
    pub stop: Stop,
    /// The last iterate is worse than the saved one.
    pub use_saved: bool,
}

impl<K: Exchange> Krylov<K> {
    pub fn new(kernels: &mut K, method: Method, length: usize) -> DeviceResult<Self> {
        Ok(match method {
            Method::Bicgstab | Method::Auto => Self::Bicgstab(Bicgstab::new(kernels, length)?),
            Method::Gmres => Self::Gmres(Gmres::new(kernels, length)?),
        })
    }

    /// Where the first residual goes.
    pub fn residual(&mut self) -> &mut K::Vector {
        match self {
            Self::Bicgstab(method) => &mut method.r,
            Self::Gmres(method) => &mut method.w,
        }
    }

    pub fn halves_in_a_step(&self) -> u32 {
        match self {
            Self::Bicgstab(_) => 1,
            Self::Gmres(_) => 2,
        }
    }

    /// A pass of GMRES is one cycle, so its restarts begin from the true residual.
    pub fn most_steps(&self) -> u32 {
        match self {
            Self::Bicgstab(_) => u32::MAX,
            Self::Gmres(_) => RESTART as u32,
        }
    }

    pub async fn run(
        &mut self,
        k: &mut K,
        operators: &mut Operators<'_, K>,
        first: State,
        observer: &mut Observer<'_>,
        viewer: Option<&Viewer<'_>>,
    ) -> DeviceResult<End> {
        let between_pauses = if viewer.is_some() { 2 / self.halves_in_a_step() } else { u32::MAX };
        let (solution_scale, mut state) = (first.scalars[SOLUTION_SCALE], first);
        let (last, stop) = loop {
            let queue_step = |k: &mut K, step: usize| match self {
                Self::Bicgstab(method) => method.step(k, operators, step),
                Self::Gmres(method) => method.step(k, operators, step),
            };
            let pause_at = state.control.steps.saturating_add(between_pauses);
            let end = batches::run(k, state, pause_at, queue_step, observer).await?;
            let (Stop::Running, Some(viewer)) = (end.1, viewer) else { break end };
            state = end.0;
            let mut x = k.read_iterate().await?;
            if let Self::Gmres(method) = self {
                method.preview(k, state.control.steps as usize, solution_scale, &mut x).await?;
            }
            viewer(&x);
        };
        let steps = last.control.steps;
        if let Self::Gmres(method) = self {
            method.finish(k, steps as usize);
            return Ok(End { steps, stop, use_saved: false });
        }
        let improved = last.scalars[NORM] <= last.scalars[BEST_NORM];
        Ok(End { steps, stop, use_saved: steps > 0 && last.stop() != Stop::Reached && !improved })
    }
}
