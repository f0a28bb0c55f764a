//! What one attempt hands to the next, with a back end whose iterate is made up.

use pollster::block_on;

use super::fixture::with_step;
use crate::algorithm::{Parts, Stop};
use crate::backend::{Backend, Begun, Factorised, Goal, Loaded, Pass, Referee, Refinement};
use crate::host::Task;
use crate::matrix::{OwnedMatrix, Step};
use crate::model::{Effort, Options};
use crate::verdict::{Criterion, Verifier};

/// It stalls at `iterate`, and notes where it was told to start.
struct Stalling {
    iterate: [f64; 2],
    guesses: Vec<Option<Vec<f64>>>,
}

impl Backend for Stalling {
    fn load<'a>(&'a mut self, _: &'a Step<'a>) -> Task<'a, Loaded> {
        Box::pin(async { Ok(Loaded { scale: 1.0 }) })
    }

    fn factorise<'a>(&'a mut self, _: &'a Step<'a>, from: Loaded) -> Task<'a, Factorised> {
        Box::pin(async move { Ok(Factorised { from, parts: Parts::default(), finished: Default::default() }) })
    }

    fn begin<'a>(
        &'a mut self,
        _: &'a Step<'a>,
        (loaded, _): (Loaded, &Factorised),
        guess: Option<&'a [f64]>,
    ) -> Task<'a, Begun> {
        self.guesses.push(guess.map(<[f64]>::to_vec));
        Box::pin(async move {
            Ok(Begun { loaded, parts: Parts::default(), iterate_is_zero: guess.is_none(), squares: None })
        })
    }

    fn pass<'a>(
        &'a mut self,
        _: &'a Step<'a>,
        _: &'a mut Begun,
        _: Goal,
        referee: &'a mut dyn Referee,
    ) -> Task<'a, Pass> {
        referee.judge(&self.iterate, None);
        Box::pin(async { Ok(Pass { iterations: 1.0, stop: Stop::Stalled }) })
    }

    fn device_bytes(&self) -> u64 {
        0
    }
}

#[test]
fn a_fallback_starts_from_the_best_iterate_unless_that_has_blown_up() {
    // Any constant may be added to x.
    let (row_offsets, columns, values) = (vec![0, 2, 4], vec![0, 1, 0, 1], vec![1.0, -1.0, -1.0, 1.0]);
    with_step(&OwnedMatrix { block_size: 1, row_offsets, columns, values }, &[], &[1.0, -1.0], |step| {
        for (level, is_a_start) in [(3.0, true), (1e12, false)] {
            let mut backend = Stalling { iterate: [level + 0.5, level], guesses: Vec::new() };
            let (mut x, mut residual, listener) = ([0.0; 2], Vec::new(), &mut |_| true);
            let verifier = Verifier::new(Criterion::new(1e-6, 0.0, step.rhs_norm), step, &mut residual);
            let mut refinement = Refinement::new(step, &Options::default(), verifier, (&mut x, false), listener);
            let loaded = block_on(backend.load(step)).unwrap();
            let factorised = block_on(backend.factorise(step, loaded)).unwrap();
            for _ in 0..2 {
                block_on(refinement.attempt(&mut backend, (loaded, &factorised), Effort::UNLIMITED)).unwrap();
            }
            assert_eq!(backend.guesses, [None, is_a_start.then_some(backend.iterate.to_vec())]);
        }
    });
}
