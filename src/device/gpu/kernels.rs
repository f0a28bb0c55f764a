//! The table of kernels. Each entry makes a struct with the kernel's arguments as named fields, and
//! lists its variants. A test compares the names and their order with the shader's.

use super::storage::Storage;

use super::formulas::Translation;
use super::shader::Float::{F32, F64};
use super::shader::{Float, Kernel, NEGATED, ONE, Shader, Types};
use crate::matrix::MAX_BLOCK_SIZE;
use crate::program::{Coefficient, Formulas as Statements, Scalar};

pub(super) trait Arguments {
    const KERNEL: &'static Kernel;

    fn constants(&self) -> Vec<usize>;
    fn params(&self) -> Vec<u32>;
    fn buffers(&self) -> Vec<Storage>;
}

macro_rules! kernels {
    ($($name:ident = $file:literal with [$($shared:literal),*], $types:expr, $variants:expr => {
        constants: [$($constant:ident),*],
        params: [$($param:ident: $type:ty),*],
        reads: [$($read:ident),*],
        writes: [$($write:ident),*],
    })*) => {
        $(
            #[derive(Clone, Copy)]
            pub(super) struct $name<'a> {
                $(pub $constant: usize,)*
                $(pub $param: $type,)*
                $(pub $read: &'a Storage,)*
                $(pub $write: &'a Storage,)*
            }

            impl Arguments for $name<'_> {
                const KERNEL: &'static Kernel = &Kernel {
                    name: $file,
                    text: concat!(
                        $(include_str!(concat!("../../../shaders/shared/", $shared, ".wgsl")),)*
                        include_str!(concat!("../../../shaders/", $file, ".wgsl")),
                    ),
                    constants: &[$(stringify!($constant)),*],
                    #[cfg(test)]
                    params: &[$(stringify!($param)),*],
                    reads: &[$(stringify!($read)),*],
                    writes: &[$(stringify!($write)),*],
                    types: $types,
                    variants: $variants,
                };

                fn constants(&self) -> Vec<usize> {
                    vec![$(self.$constant),*]
                }

                fn params(&self) -> Vec<u32> {
                    let words: &[Vec<u32>] = &[$(self.$param.words()),*];
                    words.concat()
                }

                fn buffers(&self) -> Vec<Storage> {
                    vec![$(self.$read.clone(),)* $(self.$write.clone(),)*]
                }
            }
        )*

        const KERNELS: &[&Kernel] = &[$($name::KERNEL),*];
    };
}

kernels! {
    Formulas = "formulas" with [], ON_SCALARS, single => {
        constants: [],
        params: [guard: Scalar, groups: usize, pairs: usize, first: Scalar, second: Scalar, extent: usize, exponent_mask: usize],
        reads: [sums],
        writes: [scalars],
    }
    CountSubmission = "count_submission" with [], &[types(F32, F32, F32)], single => {
        constants: [],
        params: [],
        reads: [],
        writes: [submissions],
    }

    Axpby = "axpby" with ["scalars", "span"], CONVERTING, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, condition: Coefficient, a: Coefficient, b: Coefficient],
        reads: [scalars, x],
        writes: [y],
    }
    AxpbyTwice = "axpby_twice" with ["scalars", "span"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, a: Coefficient, b: Coefficient],
        reads: [scalars, u, v],
        writes: [y],
    }
    Scale = "scale" with ["scalars", "span"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize],
        reads: [scalars, by],
        writes: [y],
    }
    Dots = "dots" with ["scalars", "span", "sums"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize],
        reads: [scalars, w, y],
        writes: [sums],
    }
    Advance = "advance" with ["scalars", "span", "sums"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, a: Scalar, save: Scalar],
        reads: [scalars, z, v, w],
        writes: [r, x, saved, sums],
    }
    BasisDots = "basis_dots" with ["scalars", "span", "sums"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, count: usize, stride: usize, first_pair: usize, pairs: usize],
        reads: [scalars, basis, y0, y1],
        writes: [sums],
    }
    Combine = "combine" with ["scalars", "span"], ON_MATRICES, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, count: usize, stride: usize, coefficients: Scalar, b: Coefficient],
        reads: [scalars],
        writes: [basis, y],
    }
    CombineInPairs = "combine_in_pairs" with ["scalars", "span"], &[types(F32, F32, F32)], single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, count: usize, stride: usize, coefficients: Scalar, adds: bool],
        reads: [scalars, basis],
        writes: [y],
    }

    Unpack = "unpack" with [], &[types(F32, F32, F32)], || vec![vec![UNPACKING_GROUPS]] => {
        constants: [shares],
        params: [],
        reads: [words],
        writes: [values],
    }
    BlockProduct = "block_product" with ["scalars", "block", "sums"], ON_MATRICES, row_splits => {
        constants: [b, lanes, unroll, finished],
        params: [
            guard: Scalar, first_row: usize, rows: usize, first_group: usize, first_sum: usize, row_sums: usize,
            has_wells: bool, pressure: usize
        ],
        reads: [scalars, structure, values, well_terms, x, w],
        writes: [y, sums],
    }
    TrueResidual = "true_residual" with ["scalars", "sums"], &[types(F32, F64, F64), types(F64, F64, F64)], row_splits => {
        constants: [b, lanes, unroll, finished],
        params: [
            guard: Scalar, scale: Scalar, unscale: Scalar, first_row: usize, rows: usize, first_group: usize, first_sum: usize,
            row_sums: usize, remainders: usize, has_wells: bool, pressure: usize, value_error: f32
        ],
        reads: [scalars, structure, values, perforated, x, rhs],
        writes: [r, sums],
    }
    Wells = "wells" with ["scalars"], ON_VECTORS, || for_each_block_size(|_| vec![vec![SHORT_WELL], vec![1]]) => {
        constants: [b, short_well],
        params: [guard: Scalar, first_well: usize, first_phase: usize, end_phase: usize, last_phase: usize, pressure: usize, is_pressure: bool],
        reads: [scalars, words, values, x],
        writes: [t, terms],
    }
    AddWellTerms = "add_well_terms" with ["scalars", "span"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, block_size: usize, cells: usize],
        reads: [scalars, words, terms],
        writes: [y],
    }

    IluGather = "ilu_gather" with ["span"], ON_FACTORS, each_block_size => {
        constants: [b],
        params: [length: usize, span: usize, first_entry: usize, end_entry: usize],
        reads: [sources, matrix],
        writes: [factors],
    }
    IluFactorise = "ilu_factorise" with ["block", "tile"], ON_FACTORS, each_block_size => {
        constants: [b],
        params: [
            first_tile: usize, first_pivot: usize, end_pivot: usize, pivots_are_own: bool, finish: bool,
            first_level: usize, end_level: usize, first_task: usize, end_task: usize
        ],
        reads: [tiles, rows, updates, pivots],
        writes: [values],
    }
    DiluFactorise = "dilu_factorise" with ["block", "tile"], &[types(F32, F32, F32)], || (1..=LARGEST_SHARED_BLOCK).map(|b| vec![b]).collect() => {
        constants: [b],
        params: [first_tile: usize, first_slot: usize],
        reads: [tiles, rows, columns, updates, sources, values],
        writes: [factors],
    }
    IluApply = "ilu_apply" with ["scalars", "block", "tile"], ON_MATRICES,
        || for_each_block_size(|b| (1..=most_held(b, F32)).flat_map(|held| [vec![held, 0], vec![held, 1]]).collect()) => {
        constants: [b, held, coupled],
        params: [guard: Scalar, first_tile: usize, forward: bool, in_turn: usize, pressure: usize],
        reads: [scalars, tiles, rows, columns, values, r, p],
        writes: [z],
    }

    PressureSystem = "pressure_system" with ["block"], &[types(F32, F32, F32), types(F32, F64, F64), types(F64, F64, F64)], || for_each_block_size(|b| (0..b).map(|at| vec![at]).collect()) => {
        constants: [b, pressure],
        params: [
            first_row: usize, rows: usize, groups: usize, first_entry: usize, row_sums: usize, well_shares: usize,
            has_wells: bool, weights_are_given: bool
        ],
        reads: [structure, values],
        writes: [all_weights, columns, system],
    }
    PressureResidual = "pressure_residual" with ["scalars", "span"], ON_VECTORS, each_block_size => {
        constants: [b],
        params: [guard: Scalar, length: usize, span: usize, first_row: usize, first_entry: usize, has_wells: bool],
        reads: [scalars, structure, columns, well_terms, p, r],
        writes: [out],
    }
    AddPressure = "add_pressure" with ["scalars", "span"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, length: usize, span: usize, block_size: usize, unknown: usize],
        reads: [scalars, p],
        writes: [z],
    }

    Map = "map" with ["scalars", "rows"], ON_VECTORS, || (0..=MAX_BLOCK_SIZE).map(|b| vec![b]).collect() => {
        constants: [b],
        params: [guard: Scalar, rows: usize, columns: usize, lanes: usize, first_group: usize, first_row: usize, first_entry: usize],
        reads: [scalars, offsets, entries, weights, x],
        writes: [y],
    }
    Jacobi = "jacobi" with ["scalars", "rows"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, rows: usize, columns: usize, lanes: usize, first_group: usize, damping: f32],
        reads: [scalars, structure, values, b, x],
        writes: [y],
    }
    DenseProduct = "dense_product" with ["scalars", "rows"], ON_VECTORS, single => {
        constants: [],
        params: [guard: Scalar, rows: usize, columns: usize, lanes: usize, first_group: usize],
        reads: [scalars, matrix, x],
        writes: [y],
    }
    Invert = "invert" with [], ON_FACTORS, single => {
        constants: [],
        params: [rows: usize, epsilon: f32],
        reads: [structure, values],
        writes: [inverse],
    }
}

const fn types(stored: Float, real: Float, wide: Float) -> Types {
    Types { stored, real, wide }
}

const ON_SCALARS: &[Types] = &[types(F32, F32, F32), types(F64, F64, F64)];
const ON_VECTORS: &[Types] = &[types(F32, F32, F32), types(F32, F32, F64), types(F64, F64, F64)];
const ON_MATRICES: &[Types] = &[types(F32, F32, F32), types(F32, F32, F64), types(F32, F64, F64), types(F64, F64, F64)];
/// These name no scalar, so the type of the factors stands for all three.
const ON_FACTORS: &[Types] = ON_SCALARS;
const CONVERTING: &[Types] =
    &[types(F32, F32, F32), types(F32, F32, F64), types(F32, F64, F64), types(F64, F32, F64), types(F64, F64, F64)];

/// A block of this size in `f32` for each thread fills the workgroup memory that every GPU has.
pub(super) const LARGEST_SHARED_BLOCK: usize = 4;
/// Workgroups for each parcel of an upload.
pub(super) const UNPACKING_GROUPS: usize = 16;
/// The most unknowns of a well that a workgroup keeps in its own memory. In `f64` they take 12 KiB.
pub(super) const SHORT_WELL: usize = 1536;

/// How many threads share a row of blocks, how many blocks each takes at a time, and how many scalar
/// rows each finishes. Small blocks need several in flight to cover the memory's latency.
pub(super) fn row_split(block_size: usize, long_rows: bool) -> [usize; 3] {
    let (lanes, unroll) = match block_size {
        1 => (1, 8),
        2 => (2, 4),
        3 => (4, 2),
        _ => (8, 1),
    };
    let lanes = if long_rows { 4 * lanes } else { lanes };
    [lanes, unroll, block_size.div_ceil(lanes)]
}

/// The most blocks that a thread of a sweep holds in registers. With more, fewer workgroups fit the chip.
pub(super) fn most_held(block_size: usize, real: Float) -> usize {
    (300 / (block_size * block_size * real.bytes())).clamp(1, 4)
}

fn single() -> Vec<Vec<usize>> {
    vec![vec![]]
}

fn for_each_block_size(others: fn(usize) -> Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    (1..=MAX_BLOCK_SIZE).flat_map(|b| others(b).into_iter().map(move |others| [vec![b], others].concat())).collect()
}

fn each_block_size() -> Vec<Vec<usize>> {
    for_each_block_size(|_| single())
}

fn row_splits() -> Vec<Vec<usize>> {
    for_each_block_size(|b| [false, true].map(|long_rows| row_split(b, long_rows).to_vec()).to_vec())
}

/// Every shader that a GPU may compile, given all the `formulas` that programs hold.
pub(crate) fn variants(formulas: &[Statements]) -> Vec<Shader> {
    let mut texts: Vec<_> = formulas.iter().map(|formulas| Some(Translation::new(formulas).wgsl.into())).collect();
    texts.sort();
    texts.dedup();
    let mut all = Vec::new();
    for &kernel in KERNELS {
        for (&types, constants) in kernel
            .types
            .iter()
            .flat_map(|types| (kernel.variants)().into_iter().map(move |constants| (types, constants)))
        {
            let texts = if kernel == Formulas::KERNEL { &texts[..] } else { &[None] };
            all.extend(texts.iter().map(|formulas| Shader {
                kernel,
                types,
                constants: constants.clone(),
                formulas: formulas.clone(),
            }));
        }
    }
    all
}

/// What can be a field of a shader's `Params`.
trait Param {
    fn words(self) -> Vec<u32>;
}

impl Param for usize {
    fn words(self) -> Vec<u32> {
        vec![self as u32]
    }
}

impl Param for bool {
    fn words(self) -> Vec<u32> {
        vec![self.into()]
    }
}

impl Param for Scalar {
    fn words(self) -> Vec<u32> {
        self.0.words()
    }
}

impl Param for Coefficient {
    fn words(self) -> Vec<u32> {
        match self {
            Self::Zero => Scalar::ZERO.words(),
            Self::One => ONE.words(),
            Self::Plus(scalar) => scalar.words(),
            Self::Minus(scalar) => (NEGATED + scalar.0).words(),
        }
    }
}

impl Param for f32 {
    fn words(self) -> Vec<u32> {
        vec![self.to_bits()]
    }
}

#[cfg(test)]
mod tests {
    use naga::{AddressSpace, StorageAccess, TypeInner};

    use super::*;

    #[test]
    fn the_table_names_each_shaders_parameters_and_buffers_in_order() {
        let variants = variants(&[Statements::default()]);
        for &kernel in KERNELS {
            let shader = variants.iter().find(|shader| shader.kernel == kernel).unwrap();
            let module = naga::front::wgsl::parse_str(&shader.wgsl(false)).unwrap();
            let (mut params, mut buffers) = (Vec::new(), Vec::new());
            for (_, global) in module.global_variables.iter() {
                match (global.space, &module.types[global.ty].inner, global.binding) {
                    (AddressSpace::Uniform, TypeInner::Struct { members, .. }, Some(at)) if at.binding == 0 => {
                        params.extend(members.iter().map(|member| member.name.as_deref().unwrap()));
                    }
                    (AddressSpace::Storage { access }, _, Some(at)) => {
                        buffers.push((
                            at.binding,
                            global.name.as_deref().unwrap(),
                            access.contains(StorageAccess::STORE),
                        ));
                    }
                    (_, _, binding) => assert_eq!(binding, None, "{}", kernel.name),
                }
            }
            buffers.sort();
            let names = kernel.reads.iter().chain(kernel.writes);
            let expected = (1..).zip(names).map(|(binding, &name)| (binding, name, kernel.writes.contains(&name)));
            assert_eq!((&params[..], buffers), (kernel.params, expected.collect()), "{}", kernel.name);
        }
    }

    #[test]
    fn every_shader_file_is_in_the_table() {
        for entry in std::fs::read_dir("shaders").unwrap() {
            let path = entry.unwrap().path();
            assert!(path.is_dir() || KERNELS.iter().any(|kernel| path.file_stem().unwrap() == kernel.name), "{path:?}");
        }
    }
}
