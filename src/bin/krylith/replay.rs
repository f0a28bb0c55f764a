//! `krylith replay` and `krylith generate`: folders of systems.

use std::io::Write;
use std::time::Instant;

use anyhow::Context;
use indicatif::ProgressBar;
use krylith::io::{self, SystemFiles};
use krylith::{Solver, System};

use crate::arguments::{Generate, Replay};
use crate::output::{self, Record};
use crate::solve::report_of;

pub fn run(arguments: &Replay) -> anyhow::Result<bool> {
    let systems = io::find_systems(&arguments.folder)?;
    let inputs: Vec<_> = systems.iter().flat_map(|files| [&files.matrix, &files.rhs]).chain(&arguments.wells).collect();
    output::check_paths(None, &arguments.reporting, &inputs)?;
    let mut solver = arguments.solver.solver(systems.len() as u32)?;
    let (progress, mut records) = (ProgressBar::new(systems.len() as u64), Vec::new());
    let outcome = systems.iter().zip(0u32..).try_for_each(|(files, index)| {
        let keep = !index.is_multiple_of(arguments.rebuild_every);
        // The library logs while it solves, and its lines would tear the bar.
        let mut solve = || solve(&mut solver, files, arguments, keep);
        let record = if log::max_level() > log::Level::Warn { progress.suspend(solve) } else { solve() }?;
        if arguments.reporting.json {
            progress.suspend(|| record.print_json())?;
        }
        records.push(record);
        progress.inc(1);
        anyhow::Ok(())
    });
    progress.finish_and_clear();
    // What was solved before a bad file is still reported.
    if !records.is_empty() {
        output::write_files(&arguments.reporting, &records)?;
        writeln!(std::io::stderr(), "{}", solver.statistics()).context("standard error")?;
    }
    outcome.map(|()| solver.statistics().not_converged == 0)
}

fn solve(solver: &mut Solver, files: &SystemFiles, arguments: &Replay, keep: bool) -> anyhow::Result<Record> {
    let start = Instant::now();
    let matrix = io::read_matrix(&files.matrix, arguments.block_size)?;
    let rhs = output::read_vector_for(&files.rhs, &matrix)?;
    let well_file =
        arguments.wells.as_ref().map(|path| io::read_wells(path, matrix.block_size)).transpose()?.unwrap_or_default();
    let (read, wells) = (start.elapsed(), well_file.wells());
    let system = System::new(matrix.view()?).wells(&wells);
    // Ones, and not zeros, so that the step is not charged for the first touch of these pages.
    let mut x = vec![1.0; rhs.len()];
    let outcome = solver.solve(if keep { system.keep_preconditioner() } else { system }, &rhs, &mut x);
    let report = report_of(outcome).with_context(|| files.matrix.display().to_string())?;
    Ok(Record::new(&files.matrix.file_name().unwrap_or_default().to_string_lossy(), report, read))
}

pub fn generate(Generate { folder, steps, field }: &Generate) -> anyhow::Result<()> {
    let reservoir = field.reservoir()?;
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let progress = ProgressBar::new(*steps as u64);
    for step in progress.wrap_iter(0..*steps) {
        let (matrix, rhs) = reservoir.system(step);
        io::write_matrix(folder.join(format!("{step:04}.npz")), &matrix)?;
        io::write_vector(folder.join(format!("{step:04}-rhs.npy")), &rhs)?;
    }
    progress.finish_and_clear();
    Ok(())
}
