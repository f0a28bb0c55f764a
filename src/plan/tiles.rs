//! Tiles grown along the strongest couplings, so that little is lost by cutting them apart.

use std::collections::BTreeSet;

use super::strength::{Coupling, strongest_first};
use crate::host::{Groups, Workers};
use crate::matrix::Pattern;

/// The cells of each tile of at most `capacity`, in natural order.
pub(super) fn grow(pattern: &Pattern, strengths: &[f32], capacity: usize, workers: &Workers) -> Groups {
    let mut clusters = Clusters { parent: (0..pattern.rows() as u32).collect(), size: vec![1; pattern.rows()] };
    for Coupling { rows: [a, b], .. } in strongest_first(pattern, strengths, |_| true, workers) {
        clusters.join(a, b, capacity as u32);
    }
    // Best fit, since small clusters would each leave most of a workgroup idle.
    let (mut tile_of, mut tiles) = (vec![u32::MAX; pattern.rows()], 0);
    let mut room: BTreeSet<(u32, u32)> = BTreeSet::new();
    for cell in 0..pattern.rows() {
        let root = clusters.root(cell as u32) as usize;
        if tile_of[root] == u32::MAX {
            let size = clusters.size[root];
            let (free, tile) = room.range((size, 0)..).next().copied().unwrap_or((capacity as u32, tiles));
            tiles += u32::from(!room.remove(&(free, tile)));
            if free > size {
                room.insert((free - size, tile));
            }
            tile_of[root] = tile;
        }
        tile_of[cell] = tile_of[root];
    }
    Groups::of_positions(&tile_of)
}

/// Union–find with a cap on the size of a set.
struct Clusters {
    parent: Vec<u32>,
    size: Vec<u32>,
}

impl Clusters {
    fn root(&mut self, mut cell: u32) -> u32 {
        while self.parent[cell as usize] != cell {
            let grandparent = self.parent[self.parent[cell as usize] as usize];
            self.parent[cell as usize] = grandparent;
            cell = grandparent;
        }
        cell
    }

    fn join(&mut self, a: u32, b: u32, capacity: u32) {
        let (a, b) = (self.root(a) as usize, self.root(b) as usize);
        if a != b && self.size[a] + self.size[b] <= capacity {
            let (large, small) = if self.size[a] >= self.size[b] { (a, b) } else { (b, a) };
            self.parent[small] = large as u32;
            self.size[large] += self.size[small];
        }
    }
}
