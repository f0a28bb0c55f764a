//! Numbers in memory that the processes of a node share.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use memmap2::MmapMut;

/// Whoever shares them must take turns by other means.
pub(crate) struct SharedNumbers {
    memory: MmapMut,
    /// Others find it by its path for as long as it is open.
    _file: File,
}

impl SharedNumbers {
    /// Zeros, and the path by which other processes of this user open them.
    pub fn create(length: usize) -> io::Result<(Self, PathBuf)> {
        let (file, path) = new_file()?;
        file.set_len((length * size_of::<f64>()) as u64)?;
        Ok((Self::map(file)?, path))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(File::options().read(true).write(true).open(path)?)
    }

    /// Once all have opened them.
    pub fn withdraw(path: &Path) {
        if cfg!(not(target_os = "linux")) {
            _ = std::fs::remove_file(path);
        }
    }

    pub fn numbers(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }

    fn map(file: File) -> io::Result<Self> {
        // SAFETY: only the ranks of one solver have the file. They never resize it, and never write what another reads.
        Ok(Self { memory: unsafe { MmapMut::map_mut(&file) }?, _file: file })
    }
}

/// Not in `/dev/shm`, which has only 64 MB in a container.
#[cfg(target_os = "linux")]
fn new_file() -> io::Result<(File, PathBuf)> {
    use std::os::fd::FromRawFd;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"krylith".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and nobody else has it.
    Ok((unsafe { File::from_raw_fd(descriptor) }, format!("/proc/{}/fd/{descriptor}", std::process::id()).into()))
}

#[cfg(not(target_os = "linux"))]
fn new_file() -> io::Result<(File, PathBuf)> {
    tempfile::NamedTempFile::with_prefix("krylith")?.keep().map_err(|cause| cause.error)
}
