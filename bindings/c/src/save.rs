//! Saving a system for `krylith solve`.

use std::ffi::{c_char, CStr};
use std::path::Path;

use krylith::io::{self, FileError};
use krylith::OwnedMatrix;

use crate::pointers::{self, Arrays};
use crate::status::{guard, Failure, KrylithStatus};
use crate::system::{with_index_type, KrylithSystem};

/// Writes `matrix.npz`, `rhs.npy`, `wells.json` and, if there are any, `cpr-weights.npy` into
/// `folder` at full precision. The folder is made if need be, and files of those names are replaced.
///
/// # Safety
/// The arrays of `system` are as long as it says, and `folder` is a C string.
#[no_mangle]
pub unsafe extern "C" fn krylith_system_save(system: *const KrylithSystem, folder: *const c_char) -> KrylithStatus {
    guard(|| {
        // SAFETY: both are as the caller promises.
        let (system, folder) = unsafe { (pointers::value(system, "system")?, pointers::text(folder, "folder")?) };
        let (arrays, matrix, folder) = (Arrays::default(), &system.matrix, path(folder)?);
        // SAFETY: the arrays are as long as the caller promises.
        let borrowed = unsafe { system.borrow(&arrays) }?;
        let owned = with_index_type!(matrix.index_bits, I => {
            // SAFETY: likewise, and `I` is `index_bits` wide.
            let (offsets, columns, values) = unsafe { matrix.compressed::<I>(&arrays) }?;
            let (row_offsets, columns) = (narrowed(offsets)?, narrowed(columns)?);
            Ok(OwnedMatrix { block_size: matrix.entry_size(), row_offsets, columns, values: values.to_vec() })
        })?;
        std::fs::create_dir_all(folder).map_err(|error| FileError::Io { path: folder.into(), error })?;
        // First, since they alone can be too large to write.
        io::write_wells(folder.join("wells.json"), &borrowed.wells, matrix.block_size)?;
        io::write_matrix(folder.join("matrix.npz"), &owned)?;
        io::write_vector(folder.join("rhs.npy"), borrowed.rhs)?;
        Ok(borrowed.cpr_weights.map_or(Ok(()), |weights| io::write_vector(folder.join("cpr-weights.npy"), weights))?)
    })
}

fn narrowed<I: Copy + Into<i64>>(indices: &[I]) -> Result<Vec<u32>, Failure> {
    let narrow =
        |index: i64| index.try_into().map_err(|_| Failure::input(format!("the index {index} is out of range")));
    indices.iter().map(|&index| narrow(index.into())).collect()
}

#[cfg(unix)]
fn path(name: &CStr) -> Result<&Path, Failure> {
    use std::os::unix::ffi::OsStrExt;
    Ok(Path::new(std::ffi::OsStr::from_bytes(name.to_bytes())))
}

#[cfg(not(unix))]
fn path(name: &CStr) -> Result<&Path, Failure> {
    name.to_str().map(Path::new).map_err(|_| Failure::input("`folder` is not UTF-8"))
}
