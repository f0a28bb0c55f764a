//! Iterations, messages and bytes on many ranks, with threads standing for them. Nothing is timed.
//!
//! `cargo bench --bench traffic -- MATRIX RHS RANKS... [--owners FOLDER]`

#[path = "../tests/support/ranks.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod ranks;

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use clap::Parser;
use krylith::{BackendKind, Options, Solver, System, io};
use ranks::{Part, in_ranges, on_ranks};

#[derive(Parser)]
struct Arguments {
    matrix: PathBuf,
    rhs: PathBuf,
    ranks: Vec<usize>,
    /// Holds each cell's rank in `RANKS.npy`. By default the ranks own consecutive ranges.
    #[arg(long)]
    owners: Option<PathBuf>,
    #[arg(long, default_value_t = 1000)]
    expected_steps: u32,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let (matrix, rhs) = (io::read_matrix(&arguments.matrix, None)?, io::read_vector(&arguments.rhs)?);
    println!(
        "| ranks | iterations to 1e-2 / 1e-6 | messages of an iteration: mean / busiest rank | kB |\n|---|---|---|---|"
    );
    for &count in &arguments.ranks {
        let owners = match arguments.owners.as_ref().filter(|_| count > 1) {
            Some(folder) => {
                io::read_vector(folder.join(format!("{count}.npy")))?.iter().map(|&rank| rank as usize).collect()
            }
            None => in_ranges(matrix.block_rows(), count),
        };
        let parts = Part::all(&matrix, &owners, count);
        let runs = on_ranks(count, 1, |rank| {
            let (part, traffic, expected_steps) = (&parts[rank.rank], rank.traffic.clone(), arguments.expected_steps);
            let options = Options { backend: BackendKind::Cpu, threads: Some(1), expected_steps, ..Options::default() };
            let (mut solver, b) = (Solver::with_communicator(rank, options.clone()).unwrap(), part.of(&rhs, false));
            // The first step plans.
            [1e-6, 1e-2, 1e-6].map(|tolerance| {
                solver.set_options(Options { tolerance, ..options.clone() }).unwrap();
                let report = solver.solve(System::new(part.matrix(false)), &b, &mut b.clone());
                let report = report.unwrap_or_else(|error| panic!("{error}"));
                (report.iterations, traffic.each_ref().map(|count| count.swap(0, Relaxed) as f64))
            })
        });
        let [_, (few, _), (many, _)] = runs[0];
        let [messages, bytes] = [(0, 1.0), (1, 1e3)].map(|(kind, unit)| {
            let each = runs.iter().map(|[_, short, long]| (long.1[kind] - short.1[kind]) / (many - few) / unit);
            format!("{:.0} / {:.0}", each.clone().sum::<f64>() / count as f64, each.fold(0.0, f64::max))
        });
        println!("| {count} | {few} / {many} | {messages} | {bytes} |");
    }
    Ok(())
}
