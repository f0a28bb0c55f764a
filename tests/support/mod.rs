//! Devices, test systems and a dense reference, for all the integration tests.
#![allow(dead_code)]

use std::sync::LazyLock;

use krylith::{BackendKind, Error, Gpu, Options, OwnedMatrix, Precision, Report, Solver, generate::Reservoir, wgpu};

/// The machine's GPU, which is a software driver in CI. Its absence is a failure, never a skip.
pub static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    pollster::block_on(Gpu::open(None)).expect("the tests need a GPU or a software driver such as mesa-vulkan-drivers")
});

/// No optional feature and WebGPU's default limits: what a browser or the plainest laptop gives.
pub static PLAIN_GPU: LazyLock<Gpu> = LazyLock::new(|| open(false, wgpu::Limits::default()));

pub fn open(with_f64: bool, required_limits: wgpu::Limits) -> Gpu {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let wanted = if with_f64 { wgpu::Features::SHADER_F64 } else { wgpu::Features::empty() };
    let descriptor = wgpu::DeviceDescriptor {
        required_features: wanted & adapter.features(),
        required_limits,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpu::from_device(device, queue)
}

/// A back end in one precision.
#[derive(Clone)]
pub struct Target {
    pub name: &'static str,
    pub gpu: Option<&'static Gpu>,
    pub options: Options,
}

impl Target {
    pub fn new(name: &'static str, gpu: Option<&'static Gpu>, precision: Precision) -> Self {
        let backend = if gpu.is_some() { BackendKind::Gpu } else { BackendKind::Cpu };
        Self { name, gpu, options: Options { backend, precision, ..Options::default() } }
    }

    pub fn is_software(&self) -> bool {
        self.gpu.is_some_and(|gpu| gpu.device().adapter_info().device_type == wgpu::DeviceType::Cpu)
    }

    pub fn fpga_model(backend: BackendKind) -> Self {
        let options = Options { backend, bitstream: Some("model".into()), ..Options::default() };
        Self { name: "fpga model", gpu: None, options }
    }

    /// The FPGA takes only 3×3 blocks, so it gets three interleaved copies of a scalar system.
    pub fn fit(&self, matrix: &OwnedMatrix, vector: &[f64]) -> (OwnedMatrix, Vec<f64>) {
        if self.options.bitstream.is_none() || matrix.block_size != 1 {
            return (matrix.clone(), vector.to_vec());
        }
        let values = matrix.values.iter().flat_map(|&a| [a, 0.0, 0.0, 0.0, a, 0.0, 0.0, 0.0, a]).collect();
        (OwnedMatrix { block_size: 3, values, ..matrix.clone() }, vector.iter().flat_map(|&value| [value; 3]).collect())
    }

    pub fn solver(&self, change: impl FnOnce(&mut Options)) -> Solver {
        let mut options = self.options.clone();
        change(&mut options);
        match self.gpu {
            Some(gpu) => Solver::with_gpu(gpu, options),
            None => Solver::new(options),
        }
        .unwrap()
    }
}

/// The CPU, the GPU and the GPU without f64, with their default precisions.
pub fn default_targets() -> Vec<Target> {
    vec![
        Target::new("cpu", None, Precision::Auto),
        Target::new("gpu", Some(&GPU), Precision::Auto),
        Target::new("gpu without f64", Some(&PLAIN_GPU), Precision::Auto),
    ]
}

/// Those, and f64 throughout wherever it exists.
pub fn all_targets() -> Vec<Target> {
    let gpu = GPU.has_f64().then(|| Target::new("gpu double", Some(&GPU), Precision::Double));
    default_targets().into_iter().chain([Target::new("cpu double", None, Precision::Double)]).chain(gpu).collect()
}

pub fn reservoir(cells: [usize; 3], block_size: usize) -> (OwnedMatrix, Vec<f64>) {
    Reservoir::new(cells, block_size, 7).unwrap().system(0)
}

/// Stores the entries that are not zero.
pub fn sparse<const N: usize>(rows: &[[f64; N]]) -> OwnedMatrix {
    from_rows(
        1,
        rows.iter().map(|row| {
            row.iter()
                .zip(0..)
                .filter(|(value, _)| **value != 0.0)
                .map(|(&value, column)| (column, vec![value]))
                .collect()
        }),
    )
}

pub fn from_rows(block_size: usize, rows: impl IntoIterator<Item = Vec<(u32, Vec<f64>)>>) -> OwnedMatrix {
    let mut matrix = OwnedMatrix { block_size, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in rows {
        for (column, block) in row {
            matrix.columns.push(column);
            matrix.values.extend(block);
        }
        matrix.row_offsets.push(matrix.columns.len() as u32);
    }
    matrix
}

/// The tridiagonal (−1, 4, −1).
pub fn tridiagonal(rows: u32) -> OwnedMatrix {
    let row =
        |i: u32| (i.saturating_sub(1)..rows.min(i + 2)).map(|j| (j, vec![if i == j { 4.0 } else { -1.0 }])).collect();
    from_rows(1, (0..rows).map(row))
}

pub fn random_values(random: &mut fastrand::Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| 2.0 * random.f64() - 1.0).collect()
}

/// Diagonally dominant, with an unsymmetric pattern, columns in any order and some repeated.
pub fn random_matrix(random: &mut fastrand::Rng, cells: u32, size: usize) -> OwnedMatrix {
    let row = |cell: u32| {
        let mut row: Vec<_> =
            (0..random.usize(0..6)).map(|_| (random.u32(0..cells), random_values(random, size * size))).collect();
        let mut diagonal = random_values(random, size * size);
        // Off the block's own diagonal, so that inverting it needs pivoting.
        (0..size).for_each(|k| diagonal[k * size + (k + 1) % size] += 2.0 * (size * (row.len() + 1)) as f64);
        row.push((cell, diagonal));
        random.shuffle(&mut row);
        row
    };
    from_rows(size, (0..cells).map(row).collect::<Vec<_>>())
}

pub fn dense(matrix: &OwnedMatrix) -> Vec<Vec<f64>> {
    let (size, mut rows) = (matrix.block_size, vec![vec![0.0; matrix.rows()]; matrix.rows()]);
    for (cell, ends) in matrix.row_offsets.windows(2).enumerate() {
        for entry in ends[0] as usize..ends[1] as usize {
            for (at, value) in matrix.values[entry * size * size..][..size * size].iter().enumerate() {
                rows[cell * size + at / size][matrix.columns[entry] as usize * size + at % size] += value;
            }
        }
    }
    rows
}

/// Gaussian elimination with partial pivoting.
pub fn dense_solve(a: &[Vec<f64>], b: &[f64]) -> Vec<f64> {
    let n = b.len();
    let mut rows: Vec<Vec<f64>> = a.iter().zip(b).map(|(row, &b)| row.iter().copied().chain([b]).collect()).collect();
    for k in 0..n {
        let best = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
        rows.swap(k, best);
        let pivot = rows[k].clone();
        for row in rows[k + 1..].iter_mut().filter(|row| row[k] != 0.0) {
            let factor = row[k] / pivot[k];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
    }
    let mut x = vec![0.0; n];
    for k in (0..n).rev() {
        x[k] = (rows[k][n] - (k + 1..n).map(|j| rows[k][j] * x[j]).sum::<f64>()) / rows[k][k];
    }
    x
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt() / b.iter().map(|b| b * b).sum::<f64>().sqrt()
}

/// ‖b − Ax‖ / ‖b‖, by other code than the solver's.
pub fn reduction(matrix: &OwnedMatrix, b: &[f64], x: &[f64]) -> f64 {
    distance(&matrix.times(x), b)
}

/// Solves from zero, and checks that the report is true and meets the tolerance.
#[track_caller]
pub fn solve_checked(solver: &mut Solver, matrix: &OwnedMatrix, b: &[f64], case: &str) -> (Vec<f64>, Report) {
    let mut x = vec![f64::NAN; b.len()];
    let report = solver.solve(matrix.view().unwrap(), b, &mut x).unwrap_or_else(|error| panic!("{case}: {error}"));
    let (found, tolerance) = (reduction(matrix, b, &x), solver.options().tolerance);
    assert!(found <= 1.01 * tolerance, "{case}: the reduction is {found:e}; {report}");
    assert!((found - report.reduction).abs() <= 0.05 * tolerance, "{case}: the reduction is {found:e}; {report}");
    (x, report)
}

#[track_caller]
pub fn not_converged(outcome: krylith::Result<Report>, case: &str) -> Report {
    match outcome {
        Err(Error::NotConverged(report)) => *report,
        other => panic!("{case}: {other:?}"),
    }
}

#[track_caller]
pub fn input_error(outcome: krylith::Result<Report>) -> String {
    match outcome {
        Err(Error::Input(error)) => error.to_string(),
        other => panic!("expected an input error, got {other:?}"),
    }
}
