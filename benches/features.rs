//! Times what the command cannot: wells, assembly into upload memory, and a drifting sequence.
//!
//! `cargo bench --bench features -- gpu|cpu [MATRIX RHS]`. Without files it generates 132,000 cells.

use std::ops::Range;

use krylith::generate::Reservoir;
use krylith::{
    BackendKind, Matrix, Options, OwnedMatrix, Phase, Preconditioner, Report, SegmentMatrix, Solver, System, Well, io,
};

fn milliseconds(report: &Report, phase: Phase) -> f64 {
    report.times.get(phase).as_secs_f64() * 1e3
}

/// The median of `figure` over repeated steps, after a warm-up.
fn median(mut figure: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<f64> = (0..42).map(|_| figure()).skip(1).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn wells(options: &Options, matrix: &OwnedMatrix, rhs: &[f64]) -> anyhow::Result<()> {
    let (size, mut random) = (matrix.block_size, fastrand::Rng::with_seed(1));
    // Weak enough to leave the iteration as it is: only their cost is of interest here.
    let blocks: Vec<f64> = (0..30 * 4 * size).map(|_| 1e-9 * random.f64()).collect();
    let first_cells: Vec<usize> = (0..100).map(|_| random.usize(0..matrix.block_rows() - 30)).collect();
    let cells: Vec<Vec<usize>> = first_cells.iter().map(|&first| (first..first + 30).collect()).collect();
    let identity: Vec<f64> = (0..16).map(|at| f64::from(at % 5 == 0)).collect();
    let chain = |segment: usize| segment.saturating_sub(1)..(segment + 2).min(200);
    let columns: Vec<usize> = (0..200).flat_map(chain).collect();
    let offsets: Vec<usize> = (0..=200).map(|end| (0..end).flat_map(chain).count()).collect();
    let factors =
        (0..200).flat_map(|segment| chain(segment).map(move |other| if other == segment { 3.0 } else { -1.0 }));
    let d: Vec<f64> = factors.flat_map(|factor| identity.iter().map(move |value| factor * value)).collect();
    let (segments, d) = ((0..30).map(|at| 6 * at).collect::<Vec<_>>(), SegmentMatrix::new(4, &offsets, &columns, &d));
    let standard: Vec<_> = cells.iter().map(|cells| Well::with_inverse(cells, &blocks, &blocks, &identity)).collect();
    let segmented: Vec<_> =
        cells[..10].iter().map(|cells| Well::multisegment(cells, &segments, &blocks, &blocks, d)).collect();

    for preconditioner in [Preconditioner::Cpr, Preconditioner::Dilu] {
        let options = Options { preconditioner, ..options.clone() };
        for (name, wells) in [
            ("no wells", &[][..]),
            ("100 wells of 30 perforations", &standard),
            ("10 wells of 200 segments", &segmented),
        ] {
            let (system, mut x) = (System::new(matrix.view()?).wells(wells), rhs.to_vec());
            let mut solver = Solver::new(Options { tolerance: 1e-2, ..options.clone() })?;
            let [step, check, upload, factorise] = [Phase::Step, Phase::Check, Phase::Upload, Phase::Factorise]
                .map(|phase| median(|| milliseconds(&solver.solve(system, rhs, &mut x).expect("it converges"), phase)));
            print!("{preconditioner}, {name}: {step:.3} ms a step to 1e-2");
            println!(" (check {check:.3}, upload {upload:.3}, factorise {factorise:.3})");
        }
    }
    Ok(())
}

/// Assembly is a copy here, which is the least that a simulator's can cost.
fn assembly(options: &Options, matrix: &OwnedMatrix, rhs: &[f64]) -> anyhow::Result<()> {
    use rayon::prelude::*;
    let OwnedMatrix { block_size, row_offsets, columns, values } = matrix;
    let start_of = |row: usize| row_offsets[row] as usize * block_size * block_size;
    let assemble =
        |rows: Range<usize>, out: &mut [f64]| out.copy_from_slice(&values[start_of(rows.start)..start_of(rows.end)]);
    let (mut solver, mut stored, mut x) =
        (Solver::new(Options { tolerance: 1e-2, ..options.clone() })?, values.clone(), rhs.to_vec());
    for streams in [false, true] {
        let time = median(|| {
            let start = std::time::Instant::now();
            let view = if streams {
                Matrix::assembled(*block_size, row_offsets, columns, &assemble)
            } else {
                stored
                    .par_chunks_mut(1 << 15)
                    .zip(values.par_chunks(1 << 15))
                    .for_each(|(out, values)| out.copy_from_slice(values));
                Matrix::from_bsr(*block_size, row_offsets, columns, &stored)
            };
            solver.solve(view.expect("it is valid"), rhs, &mut x).expect("it converges");
            start.elapsed().as_secs_f64() * 1e3
        });
        println!(
            "assembly into {} and a step to 1e-2: {time:.2} ms",
            if streams { "upload memory" } else { "an array" }
        );
    }
    Ok(())
}

/// Each step of a sequence beside the same system on a plan of its own.
fn drift(options: &Options) -> anyhow::Result<()> {
    let field = Reservoir::new([60, 110, 20], 3, 1)?;
    let gpu =
        (options.backend == BackendKind::Gpu).then(|| pollster::block_on(krylith::Gpu::open(None))).transpose()?;
    for tolerance in [1e-2, 1e-6] {
        let options = Options { tolerance, ..options.clone() };
        let solver =
            || gpu.as_ref().map_or_else(|| Solver::new(options.clone()), |gpu| Solver::with_gpu(gpu, options.clone()));
        let (mut running, mut in_sequence, mut repeated) = (solver()?, 0.0, Vec::new());
        for step in 0..=60 {
            let (matrix, rhs) = field.system(step);
            let (view, mut x) = (matrix.view()?, rhs.clone());
            let report = running.solve(view, &rhs, &mut x)?;
            // The first step's analysis and compilation come once, and a rebuild counts in full.
            in_sequence +=
                if step > 0 { milliseconds(&report, Phase::Step) + milliseconds(&report, Phase::Analyse) } else { 0.0 };
            if step % 10 == 5 {
                let mut fresh = solver()?;
                repeated.push(median(|| {
                    milliseconds(&fresh.solve(view, &rhs, &mut x).expect("it converges"), Phase::Step)
                }));
            }
        }
        let (rebuilds, repeated) =
            (running.statistics().milliseconds[&Phase::Analyse].count - 1, repeated.iter().sum::<f64>() / 6.0);
        println!(
            "60 drifting steps to {tolerance:e}: mean {:.2} ms with {rebuilds} rebuilds; repeated {repeated:.2} ms",
            in_sequence / 60.0
        );
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let backend = if words.first().is_some_and(|word| word == "gpu") { BackendKind::Gpu } else { BackendKind::Cpu };
    let options = Options { backend, ..Options::default() };
    let (matrix, rhs) = match &words[..] {
        [_, matrix, rhs] => (io::read_matrix(matrix, None)?, io::read_vector(rhs)?),
        _ => Reservoir::new([60, 110, 20], 3, 1)?.system(0),
    };
    wells(&options, &matrix, &rhs)?;
    assembly(&options, &matrix, &rhs)?;
    drift(&options)
}
