//! The scalar recurrences of the methods. Twin of `shaders/scalars.wgsl`.

use crate::backend::state::{
    ALPHA, BEST_NORM, BETA, COMBINATION, COSINES, Control, EPSILON, HESSENBERG, HISTORY, HISTORY_LENGTH, LOST_SHADOW,
    NORM, OMEGA, PROJECTION, Phase, RESTART, RHO, SCALARS, SINES, START_NORM, Stop, TARGET,
};

pub(super) struct Scalars {
    pub control: Control,
    pub values: Vec<f64>,
    sums: [f64; 2],
}

impl Default for Scalars {
    fn default() -> Self {
        Self { control: Control::default(), values: vec![0.0; SCALARS], sums: [0.0; 2] }
    }
}

impl Scalars {
    pub fn set_sums(&mut self, parts: Vec<[f64; 2]>) {
        self.sums = parts.iter().fold([0.0; 2], |sums, part| [sums[0] + part[0], sums[1] + part[1]]);
    }

    pub fn run(&mut self, phase: Phase) {
        let ([first, second], s) = (self.sums, &mut self.values);
        match phase {
            Phase::Start => {
                let norm = first.sqrt();
                (s[RHO], s[NORM], s[BEST_NORM], s[START_NORM], s[PROJECTION]) = (first, norm, norm, norm, norm);
                self.set_coefficient(BETA, 1.0 / norm);
            }
            Phase::Alpha => {
                let alpha = s[RHO] / first;
                self.set_coefficient(ALPHA, alpha);
            }
            Phase::HalfStep => self.finish_step(first.sqrt()),
            Phase::Omega => self.set_coefficient(OMEGA, first / second),
            Phase::WholeStep => self.whole_step(first.sqrt(), second),
            Phase::Project(index) => s[index] = -first,
            Phase::Rotate => self.rotate(first.sqrt()),
            Phase::Combine => {
                let steps = self.control.steps as usize;
                for i in (0..steps).rev() {
                    let known: f64 = (i + 1..steps).map(|j| s[HESSENBERG + j * RESTART + i] * s[COMBINATION + j]).sum();
                    s[COMBINATION + i] = (s[PROJECTION + i] - known) / s[HESSENBERG + i * RESTART + i];
                }
            }
        }
    }

    fn stop(&mut self, why: Stop) {
        if self.control.stop == Stop::Running as u32 {
            self.control.stop = why as u32;
        }
    }

    fn set_coefficient(&mut self, index: usize, value: f64) {
        if value.is_finite() && value != 0.0 {
            self.values[index] = value;
        } else {
            self.stop(Stop::Breakdown);
        }
    }

    fn finish_step(&mut self, norm: f64) {
        self.control.steps += 1;
        let (control, s) = (self.control, &mut self.values);
        s[NORM] = norm;
        s[HISTORY + control.steps as usize % HISTORY_LENGTH] = norm;
        // Rounding errors made at such a height would swamp the best residual.
        let diverged = !norm.is_finite() || norm * s[EPSILON] > s[BEST_NORM];
        let vanished = norm <= s[START_NORM] * s[EPSILON];
        if diverged {
            self.stop(Stop::Breakdown);
        } else if norm <= s[TARGET] && (control.steps >= control.min_steps || vanished) {
            self.stop(Stop::Reached);
        } else if control.steps >= control.max_steps {
            self.stop(Stop::Limit);
        }
    }

    fn whole_step(&mut self, norm: f64, rho: f64) {
        self.finish_step(norm);
        if norm < self.values[BEST_NORM] {
            (self.values[BEST_NORM], self.control.best_step) = (norm, self.control.steps);
        }
        if self.control.steps - self.control.best_step > self.control.patience.max(self.control.best_step) {
            self.stop(Stop::Stalled);
        }
        if rho.abs() < LOST_SHADOW * self.values[EPSILON] * norm * self.values[START_NORM] {
            self.stop(Stop::Breakdown);
        }
        let s = &mut self.values;
        let beta = rho / s[RHO] * (s[ALPHA] / s[OMEGA]);
        s[RHO] = rho;
        self.set_coefficient(BETA, beta);
    }

    /// Brings the newest column of the Hessenberg matrix to triangular form by Givens rotations.
    fn rotate(&mut self, below: f64) {
        let (j, s) = (self.control.steps as usize, &mut self.values);
        let column = HESSENBERG + j * RESTART;
        let mut carried = -s[column];
        for i in 0..j {
            let (cosine, sine, next) = (s[COSINES + i], s[SINES + i], -s[column + i + 1]);
            s[column + i] = cosine * carried + sine * next;
            carried = cosine * next - sine * carried;
        }
        let length = (carried * carried + below * below).sqrt();
        if !length.is_finite() || length == 0.0 {
            return self.stop(Stop::Breakdown);
        }
        (s[COSINES + j], s[SINES + j], s[column + j]) = (carried / length, below / length, length);
        s[PROJECTION + j + 1] = -s[SINES + j] * s[PROJECTION + j];
        s[PROJECTION + j] *= s[COSINES + j];
        let norm = s[PROJECTION + j + 1].abs();
        self.finish_step(norm);
        self.set_coefficient(BETA, 1.0 / below);
    }
}
