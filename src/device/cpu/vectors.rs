//! Kernels on vectors alone. Twins of the shaders of the same names.

use crate::host::{VECTOR_JOB, Workers, pieces};
use crate::simd::{Real, dot, vectorised};

/// Runs `work(start, part)` over the parts of `y`.
#[inline(always)]
pub(super) fn over_parts<T: Real, R: Send>(
    y: &mut [T],
    workers: &Workers,
    work: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Vec<R> {
    workers.map(y.chunks_mut(VECTOR_JOB).enumerate(), |(index, y)| vectorised!(work(index * VECTOR_JOB, y)))
}

/// y = a x + b y. Without `b`, y is not read.
pub(super) fn axpby<X: Real, Y: Real>(a: f64, x: &[X], b: Option<f64>, y: &mut [Y], workers: &Workers) {
    over_parts(
        y,
        workers,
        #[inline(always)]
        |start, y| {
            let (a, pairs) = (X::of(a), y.iter_mut().zip(&x[start..]));
            let term = |x: X| Y::of(if size_of::<X>() < size_of::<Y>() { a.wide() * x.wide() } else { (a * x).wide() });
            match b.map(Y::of) {
                None => pairs.for_each(|(y, &x)| *y = term(x)),
                Some(b) => pairs.for_each(|(y, &x)| *y = b * *y + term(x)),
            }
        },
    );
}

/// y = (y + a u) b + v.
pub(super) fn axpby_twice<T: Real>(y: &mut [T], a: T, u: &[T], b: T, v: &[T], workers: &Workers) {
    over_parts(
        y,
        workers,
        #[inline(always)]
        |start, y| y.iter_mut().zip(&u[start..]).zip(&v[start..]).for_each(|((y, &u), &v)| *y = (*y + a * u) * b + v),
    );
}

pub(super) fn scale<T: Real>(y: &mut [T], by: &[T], workers: &Workers) {
    over_parts(y, workers, |start, y| y.iter_mut().zip(&by[start..]).for_each(|(y, &by)| *y = *y * by));
}

/// Each job's w·y and y·y.
pub(super) fn dots<T: Real>(w: &[T], y: &[T], workers: &Workers) -> Vec<[f64; 2]> {
    workers.map(w.chunks(VECTOR_JOB).zip(y.chunks(VECTOR_JOB)), |(w, y)| vectorised!([dot(w, y), dot(y, y)]))
}

/// Each job's vᵢ·y₀ and vᵢ·y₁.
pub(super) fn basis_dots<T: Real>(basis: &[Vec<T>], y: [&[T]; 2], workers: &Workers) -> Vec<Vec<f64>> {
    workers.map(pieces(0..y[0].len(), VECTOR_JOB), |part| {
        let mut sums = Vec::with_capacity(2 * basis.len());
        vectorised!(for v in basis {
            sums.extend([dot(&v[part.clone()], &y[0][part.clone()]), dot(&v[part.clone()], &y[1][part.clone()])]);
        });
        sums
    })
}

/// y = Σ cᵢ vᵢ + b y. Without `b`, y is not read.
pub(super) fn combine<X: Real, Y: Real>(
    basis: &[Vec<X>],
    coefficients: &[f64],
    b: Option<f64>,
    y: &mut [Y],
    workers: &Workers,
) {
    over_parts(
        y,
        workers,
        #[inline(always)]
        |start, y| {
            match b.map(Y::of) {
                None => y.fill(Y::ZERO),
                Some(b) => y.iter_mut().for_each(|y| *y = b * *y),
            }
            for (v, &c) in basis.iter().zip(coefficients).filter(|&(_, &c)| c != 0.0) {
                y.iter_mut().zip(&v[start..]).for_each(|(y, v)| *y += Y::of(c) * Y::of(v.wide()));
            }
        },
    );
}

/// x = x + a z and r = r − a v, after copying x to `saved` if that is given. Returns each job's w·r and r·r.
pub(super) fn advance<T: Real>(
    a: T,
    [z, v, w]: [&[T]; 3],
    (x, saved): (&mut [f64], Option<&mut [f64]>),
    r: &mut [T],
    workers: &Workers,
) -> Vec<[f64; 2]> {
    let mut saved = saved.into_iter().flat_map(|saved| saved.chunks_mut(VECTOR_JOB));
    let parts = r.chunks_mut(VECTOR_JOB).zip(x.chunks_mut(VECTOR_JOB)).map(|(r, x)| (r, x, saved.next()));
    workers.map(parts.enumerate(), |(index, (r, x, saved))| {
        vectorised!({
            let part = index * VECTOR_JOB..index * VECTOR_JOB + r.len();
            saved.into_iter().for_each(|saved| saved.copy_from_slice(x));
            x.iter_mut().zip(&z[part.clone()]).for_each(|(x, z)| *x += a.wide() * z.wide());
            r.iter_mut().zip(&v[part.clone()]).for_each(|(r, &v)| *r -= a * v);
            [dot(r, &w[part]), dot(r, r)]
        })
    })
}
