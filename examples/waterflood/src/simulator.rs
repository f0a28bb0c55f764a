//! Time steps by Newton's method, with a linear solve that reports its progress and can be cancelled.

use std::ops::ControlFlow;

use krylith::{BackendKind, Error, Gpu, InputError, OwnedMatrix, Progress, Report, Solver, Status, System, wgpu};

use crate::SharedScene;
use crate::equations::{Cell, PRESSURE, SATURATION, TimeStep, empty_jacobian};

/// The largest error in a cell's balance that ends a time step, in pore volumes.
const NEWTON_TOLERANCE: f64 = 1e-2;
const MOST_NEWTON_ITERATIONS: usize = 12;
/// Longer moves overshoot the bend in the fractional flow, and Newton's method then cycles.
const LARGEST_SATURATION_CHANGE: f64 = 0.2;
const FIRST_DAYS: f64 = 0.05;
const SHORTEST_DAYS: f64 = 0.01;
const LONGEST_DAYS: f64 = 10.0;

pub struct Simulator {
    scene: SharedScene,
    solver: Solver,
    jacobian: OwnedMatrix,
    update: Option<wgpu::Buffer>,
    /// The length of the next time step.
    days: f64,
}

impl Simulator {
    /// Without a GPU it turns the scene to the CPU.
    pub fn new(gpu: Option<&Gpu>, scene: &SharedScene) -> Result<Self, InputError> {
        let (jacobian, options) = (empty_jacobian(), &mut scene.lock().options);
        let (solver, update) = match gpu {
            Some(gpu) => {
                let update = gpu.device().create_buffer(&wgpu::BufferDescriptor {
                    label: Some("Newton update"),
                    size: (jacobian.rows() * size_of::<f32>()) as u64,
                    usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST,
                    mapped_at_creation: false,
                });
                (Solver::with_gpu(gpu, options.clone())?, Some(update))
            }
            None => {
                options.backend = BackendKind::Cpu;
                (Solver::new(options.clone())?, None)
            }
        };
        Ok(Self { scene: scene.clone(), solver, jacobian, update, days: FIRST_DAYS })
    }

    /// The latest solution on the GPU, if there is one: for each cell, the falls in saturation and pressure as `f32`.
    pub fn update(&self) -> Option<&wgpu::Buffer> {
        self.update.as_ref()
    }

    /// Tries one time step. If it proves too long, the scene stays as it is and the next is shorter.
    pub async fn step(&mut self) {
        let (step, seed) = {
            let scene = self.scene.lock();
            let (permeability, wells, before) = (scene.permeability.clone(), scene.wells.clone(), scene.cells.clone());
            (TimeStep { permeability, wells, before, days: self.days }, scene.seed)
        };
        let outcome = self.newton(&step).await;
        let mut scene = self.scene.lock();
        let shorter = SHORTEST_DAYS.max(self.days / 3.0);
        match outcome {
            Ok(Some(_)) if scene.seed != seed => {}
            Ok(Some((cells, iterations))) => {
                (scene.cells, scene.day) = (cells, scene.day + self.days);
                if iterations <= MOST_NEWTON_ITERATIONS / 2 {
                    self.days = LONGEST_DAYS.min(1.5 * self.days);
                }
            }
            Ok(None) => self.days = shorter,
            Err(Error::NotConverged(report)) => {
                scene.status = report.to_string();
                // A shorter step has a heavier diagonal.
                if report.status != Status::Cancelled {
                    self.days = shorter;
                }
            }
            Err(error) => (scene.status, scene.running) = (error.to_string(), false),
        }
    }

    /// The cells at the end of `step` and the number of solves, or `None` if those ran out.
    async fn newton(&mut self, step: &TimeStep) -> krylith::Result<Option<(Vec<Cell>, usize)>> {
        let mut cells = step.before.clone();
        let mut update = vec![Cell::default(); cells.len()];
        let mut residual = step.linearise(&cells, &mut self.jacobian);
        self.scene.lock().curves.clear();
        for iteration in 1..=MOST_NEWTON_ITERATIONS {
            let report = self.solve(&residual, update.as_flattened_mut()).await?;
            self.scene.lock().status = report.to_string();
            for (cell, fall) in cells.iter_mut().zip(&update) {
                let limited = fall[SATURATION].clamp(-LARGEST_SATURATION_CHANGE, LARGEST_SATURATION_CHANGE);
                cell[SATURATION] = (cell[SATURATION] - limited).clamp(0.0, 1.0);
                cell[PRESSURE] -= fall[PRESSURE];
            }
            residual = step.linearise(&cells, &mut self.jacobian);
            if residual.iter().all(|error| error.abs() < NEWTON_TOLERANCE) {
                return Ok(Some((cells, iteration)));
            }
        }
        Ok(None)
    }

    async fn solve(&mut self, residual: &[f64], update: &mut [f64]) -> krylith::Result<Report> {
        self.solver.set_options(self.scene.lock().options.clone())?;
        self.scene.lock().curves.push(vec![[0.0, 0.0]]);
        let monitor = |progress: Progress| {
            let mut scene = self.scene.lock();
            if let Some(curve) = scene.curves.last_mut() {
                curve.push([progress.iterations, progress.reduction.max(f64::EPSILON).log10()]);
            }
            if scene.running { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut system = System::new(self.jacobian.view()?).monitor(&monitor);
        if let Some(buffer) = &self.update {
            system = system.also_into(buffer);
        }
        self.solver.solve_async(system, residual, update).await
    }
}
