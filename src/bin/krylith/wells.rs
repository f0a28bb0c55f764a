//! Wells as JSON; see `docs/command.md`.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use krylith::{SegmentMatrix, Well};

type Rows = Vec<Vec<f64>>;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    wells: Vec<Entry>,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Option<String>,
    cells: Vec<i64>,
    segments: Option<Vec<usize>>,
    b: Vec<Rows>,
    c: Vec<Rows>,
    d: Option<Rows>,
    d_inverse: Option<Rows>,
}

#[derive(Default)]
pub struct WellFile(Vec<Arrays>);

struct Arrays {
    cells: Vec<i64>,
    b: Vec<f64>,
    c: Vec<f64>,
    d: Vec<f64>,
    kind: Kind,
}

enum Kind {
    Standard,
    Inverted,
    Multisegment { segments: Vec<usize>, equations: usize, offsets: Vec<usize>, columns: Vec<usize> },
}

impl WellFile {
    pub fn read(path: Option<&Path>, block_size: usize) -> anyhow::Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let read = || {
            let text = std::fs::read_to_string(path)?;
            let document: Document = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            let wells = document.wells.into_iter().enumerate().map(|(index, entry)| {
                let name = entry.name.as_ref().map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
                entry.arrays(block_size).with_context(|| format!("well {index}{name}"))
            });
            wells.collect::<anyhow::Result<_>>()
        };
        read().map(Self).with_context(|| path.display().to_string())
    }

    pub fn wells(&self) -> Vec<Well<'_>> {
        let wells = self.0.iter().map(|Arrays { cells, b, c, d, kind }| match kind {
            Kind::Standard => Well::standard(cells, b, c, d),
            Kind::Inverted => Well::with_inverse(cells, b, c, d),
            Kind::Multisegment { segments, equations, offsets, columns } => {
                Well::multisegment(cells, segments, b, c, SegmentMatrix::new(*equations, offsets, columns, d))
            }
        });
        wells.collect()
    }
}

impl Entry {
    fn arrays(self, block_size: usize) -> anyhow::Result<Arrays> {
        let (d, kind) = match (self.d, self.d_inverse) {
            (Some(d), None) => (d, Kind::Standard),
            (None, Some(inverse)) => (inverse, Kind::Inverted),
            _ => bail!("give either `d` or `d_inverse`"),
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
        let mut arrays =
            Arrays { cells: self.cells, b: self.b.concat().concat(), c: self.c.concat().concat(), d: d.concat(), kind };
        let Some(segments) = self.segments.filter(|_| equations > 0) else {
            ensure!(d.len() == equations, "D is {0}×{0}, but the blocks of `b` have {equations} rows", d.len());
            return Ok(arrays);
        };
        let count = d.len() / equations;
        ensure!(
            d.len() == count * equations,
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
        if matches!(arrays.kind, Kind::Inverted) {
            // An inverse is dense, so this is a standard well with the equations of all segments.
            let area = equations * block_size;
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
        Ok(Arrays { kind: Kind::Multisegment { segments, equations, offsets, columns }, ..arrays })
    }
}
