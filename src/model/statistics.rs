//! Running figures over a solver's life. They take the same memory after any number of solves.

use std::collections::BTreeMap;
use std::fmt;

use super::report::{Phase, Report};

/// The count, total and range of one figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How often it occurred.
    pub count: u64,
    /// The sum.
    pub total: f64,
    /// The least value, or 0 if there was none.
    pub min: f64,
    /// The greatest value, or 0 if there was none.
    pub max: f64,
}

impl Summary {
    /// The mean, or 0 if there was no value.
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }

    fn add(&mut self, value: f64) {
        self.min = if self.count == 0 { value } else { self.min.min(value) };
        self.max = self.max.max(value);
        self.total += value;
        self.count += 1;
    }
}

/// Every solve that gave a [`Report`]. It displays as a table.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The iterations of each solve. Its count is the number of solves.
    pub iterations: Summary,
    /// The solves that did not converge.
    pub not_converged: u64,
    /// The solves that had to change their device or method.
    pub fallbacks: u64,
    /// The FPGA kernel's clock cycles, in each solve that ran it.
    pub kernel_cycles: Summary,
    /// Each phase that occurred, in milliseconds.
    pub milliseconds: BTreeMap<Phase, Summary>,
}

impl Statistics {
    pub(crate) fn add(&mut self, report: &Report) {
        self.iterations.add(report.iterations);
        self.not_converged += u64::from(!report.converged);
        self.fallbacks += u64::from(!report.fallbacks.is_empty());
        if report.kernel_cycles > 0 {
            self.kernel_cycles.add(report.kernel_cycles as f64);
        }
        for (phase, time) in report.times.iter() {
            self.milliseconds.entry(phase).or_default().add(time.as_secs_f64() * 1e3);
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<16}{:>8}{:>13}{:>11}{:>11}{:>11}", "", "count", "total", "mean", "min", "max")?;
        let phases = self.milliseconds.iter().map(|(phase, summary)| (format!("{phase} (ms)"), summary));
        for (name, summary) in phases.chain([("iterations".into(), &self.iterations)]) {
            let Summary { count, total, min, max } = summary;
            writeln!(f, "{name:<16}{count:>8}{total:>13.2}{:>11.2}{min:>11.2}{max:>11.2}", summary.mean())?;
        }
        if let cycles @ Summary { count: count @ 1.., total, min, max } = self.kernel_cycles {
            writeln!(
                f,
                "{:<16}{count:>8}{total:>13.3e}{:>11.3e}{min:>11.3e}{max:>11.3e}",
                "kernel cycles",
                cycles.mean()
            )?;
        }
        write!(
            f,
            "{} solves, {} not converged, {} with a fallback",
            self.iterations.count, self.not_converged, self.fallbacks
        )
    }
}
