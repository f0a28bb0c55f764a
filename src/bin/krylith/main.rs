//! The `krylith` command.

mod arguments;
mod devices;
mod output;
mod plot;
mod replay;
mod solve;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use krylith::logging::{ITERATION, KERNEL, PHASE, SOLVE};
use log::LevelFilter;

use self::arguments::{Arguments, Command};

const NOT_CONVERGED: u8 = 1;
const BAD_INPUT: u8 = 2;
const DEVICE_ERROR: u8 = 3;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    start_logging(arguments.verbose);
    let converged = match &arguments.command {
        Command::Solve(solve) => solve::from_files(solve),
        Command::Demo(demo) => solve::generated(demo),
        Command::Replay(replay) => replay::run(replay),
        Command::Generate(generate) => replay::generate(generate).map(|()| true),
        Command::Devices { json } => devices::list(*json).map(|()| true),
    };
    match converged {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(NOT_CONVERGED),
        Err(error) => {
            // With standard error closed, the exit status is all that is left to say it.
            _ = writeln!(std::io::stderr(), "error: {error:#}");
            let is_device = matches!(error.downcast_ref(), Some(krylith::Error::Device(_)));
            ExitCode::from(if is_device { DEVICE_ERROR } else { BAD_INPUT })
        }
    }
}

fn start_logging(verbosity: u8) {
    let mut logger = env_logger::Builder::new();
    logger.filter_module("krylith", LevelFilter::Warn);
    for target in [SOLVE, ITERATION, PHASE, KERNEL].into_iter().take(verbosity.into()) {
        logger.filter_module(target, LevelFilter::Trace);
    }
    logger.format(|out, record| writeln!(out, "{}", record.args())).parse_default_env().init();
}
