//! `krylith solve` and `krylith demo`: one system, once or repeatedly.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use krylith::io::WellFile;
use krylith::{Error, Options, OwnedMatrix, Phase, Report, Solver, System, io};

use crate::arguments::{Demo, Single, Solve};
use crate::output::{self, Record};

struct Problem {
    name: String,
    matrix: OwnedMatrix,
    rhs: Vec<f64>,
    guess: Option<Vec<f64>>,
    cpr_weights: Option<Vec<f64>>,
    wells: WellFile,
    read: Duration,
}

pub fn from_files(arguments: &Solve) -> anyhow::Result<bool> {
    let Solve { guess, cpr_weights, wells, single, .. } = arguments;
    let (path, rhs) = &matrix_and_rhs(arguments)?;
    let inputs: Vec<_> = [rhs, guess, cpr_weights, wells].into_iter().flatten().chain([path]).collect();
    output::check_paths(single.output.as_ref(), &single.reporting, &inputs)?;
    let solver = solver(single)?;
    let start = Instant::now();
    let matrix = io::read_matrix(path, arguments.block_size)?;
    let vector = |path| output::read_vector_for(path, &matrix);
    let rhs = rhs.as_deref().map_or_else(|| Ok(matrix.times(&vec![1.0; matrix.rows()])), vector)?;
    let cpr_weights = cpr_weights.as_deref().map(vector).transpose()?;
    let guess = guess.as_deref().map(vector).transpose()?;
    let wells = wells.as_ref().map(|path| io::read_wells(path, matrix.block_size)).transpose()?.unwrap_or_default();
    run(
        solver,
        &Problem { name: path.display().to_string(), matrix, rhs, guess, cpr_weights, wells, read: start.elapsed() },
        single,
    )
}

/// What Flow's names for a matrix and its right-hand side start with stands for both.
fn matrix_and_rhs(Solve { matrix, rhs, .. }: &Solve) -> anyhow::Result<(PathBuf, Option<PathBuf>)> {
    let names_one_half =
        matrix.exists() || matrix.file_name().is_some_and(|name| name.to_string_lossy().contains("_istl"));
    if names_one_half {
        return Ok((matrix.clone(), rhs.clone()));
    }
    match &io::find_systems(matrix)?[..] {
        [system] => Ok((system.matrix.clone(), rhs.clone().or(Some(system.rhs.clone())))),
        systems => {
            bail!("{}: the names of {} systems start so; name one, or replay them", matrix.display(), systems.len())
        }
    }
}

pub fn generated(Demo { field, single }: &Demo) -> anyhow::Result<bool> {
    output::check_paths(single.output.as_ref(), &single.reporting, &[])?;
    let solver = solver(single)?;
    let start = Instant::now();
    let (matrix, rhs) = field.reservoir()?.system(0);
    run(
        solver,
        &Problem {
            name: "demo".into(),
            matrix,
            rhs,
            guess: None,
            cpr_weights: None,
            wells: WellFile::default(),
            read: start.elapsed(),
        },
        single,
    )
}

/// A repeated step stands for a simulator's, which comes by the thousand.
fn solver(single: &Single) -> anyhow::Result<Solver> {
    single.solver.solver(if single.repeat.is_some() { Options::default().expected_steps } else { 1 })
}

/// The report, whether it converged or not.
pub fn report_of(outcome: krylith::Result<Report>) -> krylith::Result<Report> {
    match outcome {
        Err(Error::NotConverged(report)) => Ok(*report),
        other => other,
    }
}

fn run(mut solver: Solver, problem: &Problem, single: &Single) -> anyhow::Result<bool> {
    let wells = problem.wells.wells();
    let system = System::new(problem.matrix.view()?).wells(&wells);
    let system = problem.cpr_weights.as_deref().map_or(system, |weights| system.cpr_weights(weights));
    let mut x = vec![0.0; problem.rhs.len()];
    let mut records = Vec::new();
    for _ in 0..=single.repeat.unwrap_or(0) {
        let system = problem.guess.iter().fold(system, |system, guess| {
            x.copy_from_slice(guess);
            system.from_guess()
        });
        let report = report_of(solver.solve(system, &problem.rhs, &mut x))?;
        records.push(Record::new(&problem.name, report, problem.read));
    }
    if let Some(path) = &single.output {
        io::write_vector(path, &x)?;
    }
    output::write_files(&single.reporting, &records)?;
    let record = with_medians(&records);
    if single.reporting.json {
        record.print_json()?;
    } else {
        let (size, cells, blocks) =
            (problem.matrix.block_size, problem.matrix.block_rows(), problem.matrix.columns.len());
        writeln!(std::io::stderr(), "{cells} cells, {blocks} blocks of {size}×{size}\n{record}")
            .context("standard error")?;
    }
    Ok(record.report.converged)
}

/// The last solve, with the warm-up's one-off times and the median of each other one.
fn with_medians(records: &[Record]) -> Record {
    let (first, repeats) = records.split_first().expect("there was a solve");
    let Some(mut record) = repeats.last().cloned() else {
        return first.clone();
    };
    for (phase, milliseconds) in &mut record.ms {
        let mut times: Vec<f64> = repeats.iter().filter_map(|record| record.ms.get(phase)).copied().collect();
        times.sort_by(f64::total_cmp);
        *milliseconds = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0;
    }
    for phase in [Phase::Open, Phase::Analyse] {
        record.set(phase, first.report.times.get(phase));
    }
    record.set("first-step", first.report.times.get(Phase::Step));
    record
}
