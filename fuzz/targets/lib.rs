//! What the targets share.

use std::path::Path;

use krylith::io;

/// Runs `read` on a file with these bytes, in a folder of its own.
pub fn with_file(bytes: &[u8], read: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, bytes).unwrap();
    read(&path);
}

/// Whatever is read must be as `read_matrix` promises. The length picks the block size to ask for.
pub fn read_matrix(path: &Path, length: usize) {
    for block_size in [None, Some(length % 8)] {
        let Ok(matrix) = io::read_matrix(path, block_size) else { continue };
        matrix.view().unwrap();
        assert!(block_size.is_none_or(|size| size == matrix.block_size));
        assert!(matrix.values.iter().all(|value| value.is_finite()));
        assert_eq!(matrix.row_offsets[0], 0);
        assert_eq!(matrix.row_offsets[matrix.block_rows()] as usize, matrix.columns.len());
        assert!(matrix.columns.iter().all(|&column| (column as usize) < matrix.block_rows()));
        let mut rows = matrix.row_offsets.windows(2).map(|ends| &matrix.columns[ends[0] as usize..ends[1] as usize]);
        assert!(rows.all(|row| row.is_sorted_by(|a, b| a < b)));
    }
}
