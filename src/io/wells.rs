//! Wells as JSON; see `docs/files.md`.

use std::path::Path;

use super::error::{Fault, FileError};
use super::limits::{MAX_SEGMENT_EQUATIONS, MAX_WIDENED_VALUES};
use super::output::write_text;
use super::source::Source;
use crate::matrix::wells::{Kind, OwnedWell, WellMatrix};
use crate::matrix::{Indices, SegmentMatrix, Well};

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

type Rows = Vec<Vec<f64>>;

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    wells: Vec<Entry>,
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(skip_serializing)]
    name: Option<String>,
    cells: Vec<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    segments: Option<Vec<usize>>,
    b: Vec<Rows>,
    c: Vec<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    d: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    d_inverse: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    d_blocks: Option<SparseD>,
}

/// Block CSR over the segments.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct SparseD {
    row_offsets: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<Rows>,
}

/// The wells of a file, which own their arrays. The default has none.
#[derive(Debug, Default)]
pub struct WellFile(Vec<OwnedWell>);

/// Reads the wells of a matrix with `block_size` unknowns in a cell, from JSON that may be gzipped.
pub fn read_wells(path: impl AsRef<Path>, block_size: usize) -> Result<WellFile, FileError> {
    let path = path.as_ref();
    let read = || {
        let Source::Text(text) = Source::open(path)? else {
            return Err(Fault::invalid("expected wells as JSON, found a file of NumPy or SciPy"));
        };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let document: Document = serde_json::from_slice(text).map_err(|cause| cause.to_string())?;
        let wells = document.wells.into_iter().enumerate().map(|(index, entry)| {
            let name = entry.name.as_ref().map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
            entry.arrays(block_size).map_err(|cause| format!("well {index}{name}: {cause}"))
        });
        Ok(WellFile(wells.collect::<Result<_, _>>()?))
    };
    read().map_err(|fault: Fault| fault.in_file(path))
}

/// Writes wells atomically, gzipped if `.gz`. Finite values read back to the same bits, and others become `null`.
pub fn write_wells(path: impl AsRef<Path>, wells: &[Well], block_size: usize) -> Result<(), FileError> {
    let path = path.as_ref();
    let entries = wells.iter().enumerate().map(|(index, well)| {
        Entry::of(well, block_size)
            .map_err(|cause| Fault::invalid(format!("cannot write well {index}: {cause}")).in_file(path))
    });
    let document = Document { wells: entries.collect::<Result<_, _>>()? };
    write_text(path, |out| Ok(serde_json::to_writer(out, &document)?))
}

fn listed<T: TryFrom<i128>>(indices: Indices) -> Result<Vec<T>, String> {
    let all = (0..indices.len()).map(|at| indices.get(at));
    all.map(|index| T::try_from(index).map_err(|_| format!("the index {index} is out of range"))).collect()
}

impl WellFile {
    /// Borrows the wells for a solve.
    pub fn wells(&self) -> Vec<Well<'_>> {
        self.0.iter().map(OwnedWell::view).collect()
    }
}

impl Entry {
    fn of(well: &Well, block_size: usize) -> Result<Self, String> {
        let rows = |values: &[f64], width: usize| values.chunks(width.max(1)).map(<[f64]>::to_vec).collect::<Rows>();
        let square = |values: &[f64]| Some(rows(values, values.len().isqrt()));
        let mut d_blocks = None;
        let (equations, segments, d, d_inverse) = match well.d {
            WellMatrix::Dense(d) => (d.len().isqrt(), None, square(d), None),
            WellMatrix::Inverse(inverse) => (inverse.len().isqrt(), None, None, square(inverse)),
            // Such a well adds nothing, and a solver never looks at its D.
            WellMatrix::Segmented { d, .. } if well.cells.len() == 0 || d.equations == 0 => {
                (0, None, square(&[]), None)
            }
            WellMatrix::Segmented { segments, d } => {
                ensure!(d.equations <= MAX_SEGMENT_EQUATIONS, "a segment cannot have {} equations", d.equations);
                d.places()?;
                let values = d.values.chunks(d.equations.pow(2)).map(|block| rows(block, d.equations)).collect();
                d_blocks = Some(SparseD { row_offsets: listed(d.offsets)?, columns: listed(d.columns)?, values });
                (d.equations, Some(segments), None, None)
            }
        };
        let area = equations.saturating_mul(block_size);
        let blocks = |values: &[f64]| match area {
            0 => vec![Rows::new(); well.cells.len()],
            _ => values.chunks(area).map(|block| rows(block, block_size)).collect(),
        };
        let (cells, segments) = (listed(well.cells)?, segments.map(listed).transpose()?);
        Ok(Self { name: None, cells, segments, b: blocks(well.b), c: blocks(well.c), d, d_inverse, d_blocks })
    }

    fn arrays(self, block_size: usize) -> Result<OwnedWell, String> {
        let (d, kind) = match (self.d, self.d_inverse, &self.d_blocks) {
            (Some(d), None, None) => (d, Kind::Standard),
            (None, Some(inverse), None) => (inverse, Kind::Inverted),
            (None, None, Some(_)) if self.segments.is_some() => (Rows::new(), Kind::Standard),
            _ => return Err("give either `d` or `d_inverse`, or `d_blocks` with `segments`".into()),
        };
        ensure!(d.iter().all(|row| row.len() == d.len()), "D must be square");
        let equations = self.b.first().map_or(d.len(), Vec::len);
        for (name, blocks) in [("b", &self.b), ("c", &self.c)] {
            ensure!(
                blocks.len() == self.cells.len(),
                "`{name}` has {} blocks for {} cells",
                blocks.len(),
                self.cells.len()
            );
            let fits = |block: &Rows| block.len() == equations && block.iter().all(|row| row.len() == block_size);
            ensure!(
                blocks.iter().all(fits),
                "each block of `{name}` must be {equations}×{block_size}: well equations × block size"
            );
        }
        let mut arrays = OwnedWell {
            id: None,
            cells: self.cells,
            b: self.b.concat().concat(),
            c: self.c.concat().concat(),
            d: d.concat(),
            kind,
        };
        let Some(segments) = self.segments.filter(|_| equations > 0) else {
            ensure!(d.len() == equations, "D is {0}×{0}, but the blocks of `b` have {equations} rows", d.len());
            return Ok(arrays);
        };
        let count = self.d_blocks.as_ref().map_or(d.len() / equations, |d| d.row_offsets.len().saturating_sub(1));
        ensure!(
            d.len().is_multiple_of(equations),
            "D is {0}×{0}, which is no multiple of the {equations} equations of a segment",
            d.len()
        );
        ensure!(
            segments.len() == arrays.cells.len(),
            "there are {} `segments` for {} cells",
            segments.len(),
            arrays.cells.len()
        );
        ensure!(
            segments.iter().all(|&segment| segment < count),
            "`segments` must be below {count}, the number that D covers"
        );
        if let Some(SparseD { row_offsets: offsets, columns, values }) = self.d_blocks {
            let fits = |block: &Rows| block.len() == equations && block.iter().all(|row| row.len() == equations);
            ensure!(values.iter().all(fits), "each of the `values` in `d_blocks` must be {equations}×{equations}");
            arrays.d = values.concat().concat();
            SegmentMatrix::new(equations, &offsets, &columns, &arrays.d).places()?;
            return Ok(OwnedWell { kind: Kind::Multisegment { segments, equations, offsets, columns }, ..arrays });
        }
        if matches!(arrays.kind, Kind::Inverted) {
            // An inverse is dense, so this is a standard well with the equations of all segments.
            let area = equations * block_size;
            ensure!(
                arrays.b.len().saturating_mul(count) <= MAX_WIDENED_VALUES,
                "{} cells and {count} segments are too many for `d_inverse`; give `d`",
                segments.len()
            );
            for blocks in [&mut arrays.b, &mut arrays.c] {
                let mut wide = vec![0.0; blocks.len() * count];
                for (at, block) in blocks.chunks_exact(area).enumerate() {
                    wide[(at * count + segments[at]) * area..][..area].copy_from_slice(block);
                }
                *blocks = wide;
            }
            return Ok(arrays);
        }
        let (mut offsets, mut columns) = (vec![0], Vec::new());
        arrays.d.clear();
        for rows in d.chunks_exact(equations) {
            for column in 0..count {
                let block = rows.iter().flat_map(|row| &row[column * equations..][..equations]);
                if block.clone().any(|&value| value != 0.0) {
                    arrays.d.extend(block);
                    columns.push(column);
                }
            }
            offsets.push(columns.len());
        }
        Ok(OwnedWell { kind: Kind::Multisegment { segments, equations, offsets, columns }, ..arrays })
    }
}
