//! The halo exchange and the global sum, on threads that stand for ranks.

use std::sync::{Barrier, Mutex};

use pollster::block_on;

use super::fixture::{distance, read, with_step};
use crate::algorithm::{Convergence, Equation, Limits, Parts, Preconditioning, krylov_method};
use crate::comm::{Communicator, Solo};
use crate::device::cpu;
use crate::matrix::OwnedMatrix;
use crate::model::{DeviceResult, Method, Precision};
use crate::program::{Input, Linked, Program, Scalar, Workspace};

const OWNED: usize = 12;

/// Each of two ranks has half of a chain, and after its own entries a ghost of the other's nearest.
struct Rank<'a> {
    own: usize,
    letters: &'a [Mutex<Vec<f64>>; 2],
    barrier: &'a Barrier,
}

impl Rank<'_> {
    fn gather(&self, letter: &[f64]) -> [Vec<f64>; 2] {
        *self.letters[self.own].lock().unwrap() = letter.to_vec();
        self.barrier.wait();
        let all = self.letters.each_ref().map(|letter| letter.lock().unwrap().clone());
        self.barrier.wait();
        all
    }
}

impl Communicator for Rank<'_> {
    fn ranks(&self) -> usize {
        2
    }

    fn sum(&self, parts: &mut [f64]) -> DeviceResult<()> {
        let [first, second] = self.gather(parts);
        parts.iter_mut().enumerate().for_each(|(at, part)| *part = first[at] + second[at]);
        Ok(())
    }

    fn exchange_halo(&self, vector: &mut [f64]) -> DeviceResult<()> {
        vector[OWNED] = self.gather(&vector[OWNED - 1..OWNED])[1 - self.own][0];
        Ok(())
    }
}

/// The iterate after six applications. Rows from `owned` on are empty.
fn iterate(method: Method, owned: usize, rhs: &[f64], communicator: &dyn Communicator) -> Vec<f64> {
    let mut matrix = OwnedMatrix { block_size: 1, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in 0..rhs.len() {
        for column in (row.saturating_sub(1)..rhs.len().min(row + 2)).filter(|_| row < owned) {
            matrix.columns.push(column as u32);
            matrix.values.push(if row == column { 2.5 } else { -1.0 });
        }
        matrix.row_offsets.push(matrix.columns.len() as u32);
    }
    with_step(&matrix, &[], rhs, |step| {
        let workspace = &mut Workspace::new(cpu::device(Precision::Double, true, step.workers), rhs.len());
        let a = workspace.device.matrix(step.matrix.pattern, None, false).unwrap();
        let (convergence, krylov) = (&Convergence::new(workspace), krylov_method(method, 9, workspace).unwrap());
        let (x, r, preconditioner) =
            (workspace.wide_vector().unwrap(), workspace.vector().unwrap(), &Preconditioning::none(a));
        let equation = Equation { a, x, r, convergence, preconditioner, parts: Parts::SMOOTHER, row_weights: None };
        let scalars =
            convergence.first_scalars(Limits { target_norm: 0.0, epsilon: 0.0, least: 0, most: 99, patience: 99 });
        let (device, mut program) = (&mut *workspace.device, Program { ops: Vec::new(), guard: Scalar::STOP });
        for input in [
            Input::Matrix { to: a, values: step.matrix, wells: &Default::default(), scale: 1.0 },
            Input::Vector { to: r, values: rhs, scale: 1.0 },
            Input::Scalars(&scalars),
        ] {
            block_on(device.write(input)).unwrap();
        }
        (0..6).for_each(|index| krylov.application(&mut program, &equation, index));
        krylov.form_iterate(&mut program, &equation);
        block_on(Linked::new(program, device, communicator).unwrap().run(device, communicator)).unwrap();
        read(device, x)[..owned].to_vec()
    })
}

#[test]
fn two_ranks_take_the_iterations_of_one() {
    let rhs: Vec<f64> = (0..2 * OWNED).map(|row| (row as f64).sin()).collect();
    for method in [Method::Bicgstab, Method::Gmres] {
        let (letters, barrier) = (&Default::default(), &Barrier::new(2));
        // The second rank numbers its rows from the far end.
        let halves = [rhs[..OWNED].to_vec(), rhs[OWNED..].iter().rev().copied().collect()];
        let [first, second] = std::thread::scope(|scope| {
            let on_rank = |own: usize| {
                let rhs = [&halves[own][..], &[0.0]].concat();
                scope.spawn(move || iterate(method, OWNED, &rhs, &Rank { own, letters, barrier }))
            };
            [0, 1].map(on_rank).map(|rank| rank.join().unwrap())
        });
        let joined: Vec<f64> = first.into_iter().chain(second.into_iter().rev()).collect();
        assert!(distance(&joined, &iterate(method, 2 * OWNED, &rhs, &Solo)) < 1e-12, "{method}");
    }
}
