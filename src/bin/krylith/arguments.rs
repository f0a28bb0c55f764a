//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use krylith::generate::Reservoir;
use krylith::{BackendKind, Banks, Method, Options, Ordering, Precision, Preconditioner, Solver};

/// Solves block-sparse linear systems on any GPU or on the CPU.
///
/// Exit status: 0 converged, 1 not converged, 2 bad input or usage, 3 device error.
#[derive(Parser)]
#[command(version, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Log each solve (-v), each iteration (-vv), phase times (-vvv) and GPU kernel times (-vvvv)
    #[arg(short, long, action = clap::ArgAction::Count, global = true)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Solve one system from files
    Solve(Solve),
    /// Solve a generated reservoir system
    Demo(Demo),
    /// Solve a folder of systems in time order with one solver
    Replay(Replay),
    /// Write generated reservoir systems to a folder
    Generate(Generate),
    /// List the devices
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Solve {
    /// Matrix Market (.mm, .mtx, .gz) or SciPy (.npz). Any piece of a parallel Flow run stands for all
    pub matrix: PathBuf,
    /// Matrix Market or NumPy (.npy). Without it, b = A·1
    pub rhs: Option<PathBuf>,
    /// Unknowns in a cell, 1 to 6 [default: what the file says, else 1]
    #[arg(long, value_name = "N")]
    pub block_size: Option<usize>,
    /// Start from this vector
    #[arg(long, value_name = "X0")]
    pub guess: Option<PathBuf>,
    /// CPR's weight for each equation [default: quasi-IMPES]
    #[arg(long, value_name = "FILE")]
    pub cpr_weights: Option<PathBuf>,
    /// Add the wells in this JSON file to the operator
    #[arg(long, value_name = "FILE")]
    pub wells: Option<PathBuf>,
    #[command(flatten)]
    pub single: Single,
}

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    pub field: Field,
    #[command(flatten)]
    pub single: Single,
}

/// What goes with solving one system.
#[derive(Args)]
pub struct Single {
    /// Write the solution: .npy, or else Matrix Market
    #[arg(short, long, value_name = "X")]
    pub output: Option<PathBuf>,
    /// After one warm-up, time N whole steps and report the medians
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub repeat: Option<u32>,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub solver: SolverOptions,
}

#[derive(Args)]
pub struct Replay {
    /// OPM Flow's dumps, or pairs NAME.* and NAME-rhs.*
    pub folder: PathBuf,
    /// Unknowns in a cell, 1 to 6 [default: what the files say, else 1]
    #[arg(long, value_name = "N")]
    pub block_size: Option<usize>,
    /// Add the wells in this JSON file to each operator
    #[arg(long, value_name = "FILE")]
    pub wells: Option<PathBuf>,
    /// Build the preconditioner for every Nth system only
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub rebuild_every: u32,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub solver: SolverOptions,
}

#[derive(Args)]
pub struct Generate {
    /// Where to write NNNN.npz and NNNN-rhs.npy
    pub folder: PathBuf,
    /// How many systems, with one pattern and drifting values
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub steps: usize,
    #[command(flatten)]
    pub field: Field,
}

#[derive(Args)]
pub struct Field {
    /// The grid
    #[arg(long, value_name = "NXxNYxNZ", default_value = "60x110x20", value_parser = grid)]
    cells: [usize; 3],
    /// Unknowns in a cell, 1 to 6
    #[arg(long, value_name = "N", default_value_t = 3)]
    block_size: usize,
    /// Picks the rock
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Field {
    pub fn reservoir(&self) -> anyhow::Result<Reservoir> {
        Ok(Reservoir::new(self.cells, self.block_size, self.seed)?)
    }
}

fn grid(text: &str) -> Result<[usize; 3], &'static str> {
    let sides: Option<Vec<usize>> = text.split(['x', 'X']).map(|side| side.parse().ok()).collect();
    sides.and_then(|sides| sides.try_into().ok()).ok_or("expected three numbers, as in 60x110x20")
}

#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct Reporting {
    /// Print each report as one line of JSON on standard output
    #[arg(long)]
    pub json: bool,
    /// Write a table with a row for each solve
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Draw the residual histories
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub struct SolverOptions {
    /// Where to solve
    #[arg(long, value_enum, default_value_t)]
    backend: BackendKind,
    /// An index or part of a name from `krylith devices`
    #[arg(long)]
    device: Option<String>,
    /// The Krylov method
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// The preconditioner
    #[arg(long, value_enum, default_value_t)]
    preconditioner: Preconditioner,
    /// The order of the incomplete factorisation
    #[arg(long, value_enum, default_value_t)]
    ordering: Ordering,
    /// The precision of the iteration. The answer meets the tolerance in f64 with each
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// The goal for ‖b − Ax‖ / ‖b‖
    #[arg(long, default_value_t = Options::default().tolerance, allow_negative_numbers = true)]
    tolerance: f64,
    /// Also accept ‖b − Ax‖ at or below this
    #[arg(long, default_value_t = Options::default().absolute_tolerance, allow_negative_numbers = true)]
    absolute_tolerance: f64,
    /// Whole iterations, over all restarts
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iterations: u32,
    /// Iterate at least this often
    #[arg(long, value_name = "N", default_value_t = Options::default().min_iterations)]
    min_iterations: u32,
    /// Chow-Patel's sweeps
    #[arg(long, value_name = "N", default_value_t = Options::default().sweeps)]
    sweeps: u32,
    /// Which of a cell's unknowns is the pressure, from 0 [default: found from the matrix]
    #[arg(long, value_name = "K")]
    pressure_index: Option<usize>,
    /// Host threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The FPGA's .xclbin, or `model` for its software model. With --backend auto the CPU stands by
    #[arg(long, value_name = "FILE")]
    bitstream: Option<PathBuf>,
    /// The memory banks that the bitstream was linked for
    #[arg(long, value_enum, default_value_t)]
    banks: Banks,
    /// The FPGA gives up a run after this many cycles; 0 is never
    #[arg(long, value_name = "N", default_value_t = Options::default().abort_cycles)]
    abort_cycles: u32,
}

impl SolverOptions {
    pub fn solver(&self, expected_steps: u32) -> anyhow::Result<Solver> {
        let solver = Solver::new(Options {
            backend: self.backend,
            device: self.device.clone(),
            method: self.method,
            preconditioner: self.preconditioner,
            ordering: self.ordering,
            precision: self.precision,
            tolerance: self.tolerance,
            absolute_tolerance: self.absolute_tolerance,
            max_iterations: self.max_iterations,
            min_iterations: self.min_iterations,
            sweeps: self.sweeps,
            pressure_index: self.pressure_index,
            threads: self.threads,
            expected_steps,
            bitstream: self.bitstream.clone(),
            banks: self.banks,
            abort_cycles: self.abort_cycles,
        })?;
        // The readers and the generator use the global pool.
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0)).build_global()?;
        Ok(solver)
    }
}
