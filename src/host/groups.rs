//! Lists of indices, one for each key.

use super::memory::zeros;

/// Items grouped by key, each group in the order in which its items came.
pub(crate) struct Groups {
    pub offsets: Vec<u32>,
    pub items: Vec<u32>,
}

impl Groups {
    /// A counting sort of (key, item) pairs whose keys are below `keys`.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut offsets = zeros::<u32>(keys + 2);
        pairs.clone().for_each(|(key, _)| offsets[key as usize + 2] += 1);
        for key in 2..offsets.len() {
            offsets[key] += offsets[key - 1];
        }
        let mut items = zeros(offsets[keys + 1] as usize);
        pairs.for_each(|(key, item)| {
            let next = &mut offsets[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        offsets.pop();
        Self { offsets, items }
    }

    /// The positions in `keys`, grouped by the key found there.
    pub fn of_positions(keys: &[u32]) -> Self {
        let count = keys.iter().max().map_or(0, |&last| last as usize + 1);
        Self::new(count, keys.iter().enumerate().map(|(position, &key)| (key, position as u32)))
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, key: usize) -> &[u32] {
        &self.items[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(|key| self.get(key))
    }
}
