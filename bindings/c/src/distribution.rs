//! How one rank's part of a system joins the others'.

use krylith::Neighbour;

use crate::pointers::Arrays;
use crate::status::Failure;
use crate::system::Borrowed;

/// The cells, or block rows, that this rank shares with one other.
#[repr(C)]
pub struct KrylithNeighbour {
    /// The other rank.
    pub rank: std::ffi::c_int,
    /// The length of `send`.
    pub send_count: usize,
    /// The length of `receive`.
    pub receive_count: usize,
    /// Own cells of which that rank has ghosts, in the order of its `receive`.
    pub send: *const i32,
    /// The ghosts of that rank's cells, in the order of its `send`. The neighbours together name each ghost once.
    pub receive: *const i32,
}

/// How this rank's rows join the others'. The matrix, `rhs` and `cpr_weights` have own rows only, and may have none.
#[repr(C)]
pub struct KrylithDistribution {
    /// If false, ranks own consecutive ranges in their order, and columns and wells' cells are global. If true, those
    /// are local: own cells first, and then the ghosts. `x` then has the ghosts' values too, which the solve fills in.
    pub has_local_columns: bool,
    /// With local columns, the ranks that share cells with this one.
    pub neighbours: *const KrylithNeighbour,
    /// The length of `neighbours`.
    pub neighbour_count: usize,
    /// Null, or a number for each well: negative for a whole well, or else the id that the parts of a split one share.
    /// A well has perforations only in own cells. A part may have none, and has all of D.
    pub well_ids: *const i64,
}

// The methods below share one contract: each pointer in `self` is null or as its comment describes.

impl KrylithDistribution {
    pub(crate) const GLOBAL_COLUMNS: Self =
        Self { has_local_columns: false, neighbours: std::ptr::null(), neighbour_count: 0, well_ids: std::ptr::null() };

    unsafe fn listed(&self, arrays: &Arrays) -> Result<&[KrylithNeighbour], Failure> {
        if self.neighbour_count > 0 && !self.has_local_columns {
            return Err(Failure::input("`neighbours` go with `has_local_columns`"));
        }
        // SAFETY: this is the length that the field's comment promises.
        unsafe { arrays.input(self.neighbours, &[self.neighbour_count], "neighbours") }
    }

    pub(crate) unsafe fn ghosts(&self) -> Result<usize, Failure> {
        // SAFETY: the contract is the same.
        let listed = unsafe { self.listed(&Arrays::default()) }?;
        Ok(listed.iter().fold(0, |sum, neighbour| neighbour.receive_count.saturating_add(sum)))
    }

    pub(crate) unsafe fn add_to<'a>(&'a self, system: &mut Borrowed<'a>, arrays: &Arrays) -> Result<(), Failure> {
        // SAFETY: these are the lengths that the fields' comments promise.
        unsafe {
            let view = |neighbour: &KrylithNeighbour| {
                let &KrylithNeighbour { rank, send_count, receive_count, send, receive } = neighbour;
                let rank = rank.try_into().map_err(|_| Failure::input(format!("a neighbour has the rank {rank}")))?;
                let send = arrays.input(send, &[send_count], "send")?;
                Ok(Neighbour::new(rank, send, arrays.input(receive, &[receive_count], "receive")?))
            };
            let neighbours = self.listed(arrays)?.iter().map(view).collect::<Result<_, Failure>>()?;
            system.neighbours = self.has_local_columns.then_some(neighbours);
            if !self.well_ids.is_null() {
                let ids = arrays.input(self.well_ids, &[system.wells.len()], "well_ids")?;
                for (well, &id) in system.wells.iter_mut().zip(ids) {
                    *well = u64::try_from(id).map_or(*well, |id| well.part_of(id));
                }
            }
        }
        Ok(())
    }
}
