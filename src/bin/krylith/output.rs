//! Reports as text, JSON and CSV.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use krylith::{OwnedMatrix, Phase, Report, io};
use strum::VariantArray;

use crate::arguments::Reporting;
use crate::plot;

/// A report with what only the command knows.
#[derive(Clone)]
pub struct Record {
    pub system: String,
    pub report: Report,
    pub ms: IndexMap<String, f64>,
}

impl Record {
    pub fn new(system: &str, report: Report, read: Duration) -> Self {
        let mut record = Self { system: system.into(), report, ms: IndexMap::new() };
        record.set("read", read);
        let times = record.report.times.clone();
        for (phase, time) in
            [Phase::Open, Phase::Analyse].map(|phase| (phase, Duration::ZERO)).into_iter().chain(times.iter())
        {
            record.set(phase, time);
        }
        record
    }

    pub fn set(&mut self, phase: impl ToString, time: Duration) {
        self.ms.insert(phase.to_string(), time.as_nanos() as f64 / 1e6);
    }

    pub fn print_json(&self) -> anyhow::Result<()> {
        let mut json = serde_json::to_value(&self.report)?;
        json["ms"] = self.ms.iter().map(|(phase, &ms)| (phase.clone(), ms)).collect();
        json["system"] = self.system.as_str().into();
        writeln!(std::io::stdout(), "{json}").context("standard output")
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { status, iterations, reduction, method, preconditioner, ordering, precision, device, .. } =
            &self.report;
        let verdict = if self.report.converged { status.to_string() } else { format!("not converged ({status})") };
        writeln!(f, "{verdict}: reduction {reduction:.2e} in {iterations} iterations")?;
        writeln!(f, "with equilibrated rows: {:.2e}", self.report.equilibrated_reduction)?;
        writeln!(
            f,
            "{device}: method {method}, preconditioner {preconditioner}, ordering {ordering}, precision {precision}"
        )?;
        let times: Vec<_> = self.ms.iter().map(|(phase, ms)| format!("{phase} {ms:.2}")).collect();
        write!(f, "milliseconds: {}", times.join(", "))
    }
}

pub fn read_vector_for(path: &Path, matrix: &OwnedMatrix) -> anyhow::Result<Vec<f64>> {
    let vector = io::read_vector(path)?;
    ensure!(
        vector.len() == matrix.rows(),
        "{}: it has {} entries, but the matrix has {} rows",
        path.display(),
        vector.len(),
        matrix.rows()
    );
    Ok(vector)
}

/// Refuses, before any work is done, an output that would be lost or would replace something needed.
pub fn check_paths(solution: Option<&PathBuf>, reporting: &Reporting, inputs: &[&PathBuf]) -> anyhow::Result<()> {
    let outputs: Vec<_> = solution.into_iter().chain(&reporting.csv).chain(&reporting.plot).collect();
    let mut places = Vec::new();
    for output in outputs {
        io::check_not_an_input(output, inputs)?;
        let output = std::path::absolute(output)?;
        let folder = output
            .parent()
            .unwrap_or(&output)
            .canonicalize()
            .with_context(|| format!("the folder of {}", output.display()))?;
        let place = output.canonicalize().unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        ensure!(!place.is_dir(), "{} is a folder", output.display());
        ensure!(!places.contains(&place), "{} is named for two outputs", output.display());
        places.push(place);
    }
    Ok(())
}

pub fn write_files(reporting: &Reporting, records: &[Record]) -> anyhow::Result<()> {
    if let Some(path) = &reporting.csv {
        io::write_atomically(path, |out| write_csv(out, records))?;
    }
    if let Some(path) = &reporting.plot {
        let svg = plot::histories(&records.iter().map(|record| &record.report).collect::<Vec<_>>())?;
        io::write_atomically(path, |out| out.write_all(svg.as_bytes()))?;
    }
    Ok(())
}

fn write_csv(out: &mut dyn Write, records: &[Record]) -> std::io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    let phases: Vec<String> = ["read".into()].into_iter().chain(Phase::VARIANTS.iter().map(Phase::to_string)).collect();
    let columns = [
        "system",
        "device",
        "status",
        "iterations",
        "reduction",
        "convergence_rate",
        "backend",
        "method",
        "preconditioner",
        "ordering",
        "precision",
    ];
    let names = columns.map(String::from).into_iter().chain(phases.iter().map(|phase| format!("{phase}_ms")));
    table.write_record(names.chain(["equilibrated_reduction".into()]))?;
    for Record { system, report, ms } in records {
        let Report {
            status,
            iterations,
            reduction,
            convergence_rate,
            backend,
            method,
            preconditioner,
            ordering,
            precision,
            ..
        } = report;
        let reduction = format!("{reduction:e}");
        let figures: [&dyn ToString; 9] =
            [status, iterations, &reduction, convergence_rate, backend, method, preconditioner, ordering, precision];
        let times = phases.iter().map(|phase| ms.get(phase).unwrap_or(&0.0).to_string());
        let cells = [as_text(system), as_text(&report.device)].into_iter().chain(figures.map(ToString::to_string));
        table.write_record(cells.chain(times).chain([format!("{:e}", report.equilibrated_reduction)]))?;
    }
    table.flush()
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
