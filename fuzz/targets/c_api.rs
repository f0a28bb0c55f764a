//! The C entry points, with arrays as long as the structures say but of any content.
#![no_main]

// The library is built for C alone, so its modules are compiled in.
#[allow(dead_code)]
#[path = "../../bindings/c/src"]
mod c {
    pub mod communicator;
    pub mod distribution;
    pub mod pointers;
    pub mod save;
    pub mod solver;
    pub mod status;
    pub mod system;
}

use std::any::Any;
use std::ffi::{c_void, CStr, CString};
use std::ptr::{null, null_mut};

use c::solver::*;
use c::status::KrylithStatus;
use c::system::{KrylithMatrix, KrylithSystem, KrylithWell};
use c::{communicator, distribution, pointers, save, status, system};
use libfuzzer_sys::arbitrary::{Arbitrary, Unstructured};

const KEYS: &str = "method preconditioner ordering precision tolerance absolute_tolerance min_iterations sweeps \
                    pressure_index expected_steps";
const VALUES: &str = r#"0 1 2 7 -1 1e-300 1e300 4294967295 null "gmres" "cg" "bicgstab" "none" "jacobi" "ilu0" "dilu"
                        "chow-patel" "cpr" "levels" "colors" "tiles" "double" "mixed" "single""#;

/// Makes arguments that are mostly plausible, so that the later checks are reached, and owns their arrays.
struct Caller<'a>(Unstructured<'a>, Vec<Box<dyn Any>>);

impl<'a> Caller<'a> {
    fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.0.arbitrary().unwrap_or_default()
    }

    fn below(&mut self, bound: usize) -> usize {
        usize::from(self.any::<u8>()) % bound.max(1)
    }

    /// Seldom anything but `usual`.
    fn or_any<T: Arbitrary<'a> + Default>(&mut self, usual: T) -> T {
        match self.any::<u8>() {
            255 => self.any(),
            _ => usual,
        }
    }

    fn size(&mut self, least: usize, choices: usize) -> usize {
        let usual = least + self.below(choices);
        self.or_any(usual)
    }

    /// Null where the honest length would be too great to make.
    fn array<T: 'static>(&mut self, shape: &[usize], mut item: impl FnMut(&mut Self, usize) -> T) -> *const T {
        let length = shape.iter().fold(1, |length: usize, &side| length.saturating_mul(side));
        if length > 2000 || self.or_any(false) {
            return null();
        }
        let items: Vec<T> = (0..length).map(|at| item(self, at)).collect();
        let pointer = items.as_ptr();
        self.1.push(Box::new(items));
        pointer
    }

    fn values(&mut self, shape: &[usize]) -> *const f64 {
        self.array(shape, |caller, at| match caller.any::<i8>() {
            -1 => caller.any(),
            0 => 1.0 / (1 + at * at % 13) as f64,
            small => f64::from(small / 2),
        })
    }

    fn indices(&mut self, bits: u32, length: usize, usual: impl Fn(usize) -> usize) -> *const c_void {
        match bits {
            32 => self.array(&[length], |caller, at| caller.or_any(usual(at) as i32)).cast(),
            _ => self.array(&[length], |caller, at| caller.or_any(usual(at) as i64)).cast(),
        }
    }

    fn index_bits(&mut self) -> u32 {
        let usual = 32 << self.below(2);
        self.or_any(usual)
    }

    fn matrix(&mut self, block_size: usize, rows: usize, is_scalar: bool) -> KrylithMatrix {
        let (width, stride, index_bits) = (self.below(5), self.below(5), self.index_bits());
        let (entries, side) = (self.or_any(rows.wrapping_mul(width)), if is_scalar { 1 } else { block_size });
        let row_offsets = self.indices(index_bits, rows.saturating_add(1), |row| row * width);
        let columns = self.indices(index_bits, entries, |at| (at / width.max(1) + at * stride) % rows.max(1));
        let values = self.values(&[entries, side, side]);
        KrylithMatrix { block_size, rows, entries, index_bits, row_offsets, columns, values, is_scalar }
    }

    fn well(&mut self, block_size: usize) -> KrylithWell {
        let (perforations, equations, count) = (self.size(0, 4), self.size(0, 4), self.size(0, 6));
        let (index_bits, kind) = (self.index_bits(), 1u8 << self.below(3));
        let (kinds, blocks) = (self.or_any(kind), [perforations, equations, block_size]);
        KrylithWell {
            perforations,
            equations,
            index_bits,
            cells: self.indices(index_bits, perforations, |at| at),
            b: self.values(&blocks),
            c: self.values(&blocks),
            d: if kinds & 1 == 0 { null() } else { self.values(&[equations; 2]) },
            d_inverse: if kinds & 2 == 0 { null() } else { self.values(&[equations; 2]) },
            d_segments: self.matrix_if(kinds & 4 != 0, equations, count, false),
            segments: self.indices(index_bits, perforations, |at| at % count.max(1)),
        }
    }

    fn matrix_if(&mut self, wanted: bool, block_size: usize, rows: usize, is_scalar: bool) -> *const KrylithMatrix {
        if !wanted {
            return null();
        }
        let (block_size, rows, is_scalar) = (self.or_any(block_size), self.or_any(rows), self.or_any(is_scalar));
        self.array(&[], |caller, _| caller.matrix(block_size, rows, is_scalar))
    }

    fn system(&mut self) -> KrylithSystem {
        let (block_size, rows, well_count, flags) =
            (self.size(1, 6), self.size(0, 40), self.size(0, 3), self.below(32));
        let [is_scalar, has_weights, has_second, from_guess, keep_preconditioner] =
            std::array::from_fn(|bit| flags >> bit & 1 == 1);
        let matrix = self.matrix(block_size, rows, is_scalar);
        KrylithSystem {
            rhs: self.values(&[matrix.scalar_rows()]),
            wells: self.array(&[well_count], |caller, _| caller.well(block_size)),
            well_count,
            cpr_weights: if has_weights { self.values(&[matrix.scalar_rows()]) } else { null() },
            preconditioner_matrix: self.matrix_if(has_second, block_size, rows, is_scalar),
            matrix,
            from_guess,
            keep_preconditioner,
        }
    }

    fn options(&mut self) -> CString {
        let [key, value] = [KEYS, VALUES].map(|words| words.split_whitespace().cycle().nth(self.below(256)).unwrap());
        self.or_any(CString::new(format!("{{\"{key}\": {value}}}")).unwrap())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut caller, mut solver) = (Caller(Unstructured::new(bytes), Vec::new()), null_mut());
    let short_and_on_the_cpu = cr#"{"backend": "cpu", "threads": 1, "max_iterations": 8, "min_iterations": 0}"#;
    // SAFETY: each pointer is null or to as many items as its structure says, and `caller` keeps them alive.
    unsafe {
        assert_eq!(krylith_solver_create(c"{}".as_ptr(), &mut solver), KrylithStatus::Ok);
        for _ in 0..=caller.below(3) {
            for _ in 0..caller.below(4) {
                krylith_solver_set_options(solver, caller.options().as_ptr());
            }
            assert_eq!(krylith_solver_set_options(solver, short_and_on_the_cpu.as_ptr()), KrylithStatus::Ok);
            let system = caller.system();
            let x = caller.values(&[system.matrix.scalar_rows()]).cast_mut();
            let status = krylith_solver_solve(solver, &system, x, null_mut());
            assert!(!matches!(status, KrylithStatus::InternalError | KrylithStatus::DeviceError));
            krylith_solver_report(solver, caller.below(3) as u32, &mut null());
            krylith_solver_statistics(solver, caller.below(3) as u32, &mut null());
            if caller.below(8) == 7 {
                let folder = tempfile::tempdir().unwrap();
                let path = CString::new(folder.path().to_str().unwrap()).unwrap();
                let saved = save::krylith_system_save(&system, path.as_ptr());
                let cause = CStr::from_ptr(status::krylith_last_error());
                assert!(saved == KrylithStatus::Ok || status == KrylithStatus::InvalidInput, "{cause:?}");
            }
        }
        krylith_solver_destroy(solver);
    }
});
