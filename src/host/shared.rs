//! Numbers in memory that the processes of a node share.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;

use memmap2::MmapMut;

use super::bell::Bell;

/// The numbers start on a cache line.
const ALIGNMENT: usize = 128;

/// Whoever shares them must take turns by other means.
pub(crate) struct SharedNumbers {
    /// The key's mark comes first, and then the bells.
    memory: MmapMut,
    bells: usize,
    /// Others find it by its path for as long as it is open.
    _file: File,
}

/// By which other processes of this user open them.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Key {
    path: PathBuf,
    /// In another container the same path may be some other file.
    mark: [u8; 8],
    bells: usize,
}

impl SharedNumbers {
    /// Of zeros.
    pub fn create(length: usize, bells: usize) -> io::Result<(Self, Key)> {
        let ((file, path), mark) = (new_file()?, RandomState::new().hash_one(length).to_ne_bytes());
        file.set_len((header(bells) + length * size_of::<f64>()) as u64)?;
        let mut numbers = Self::map(file, bells)?;
        numbers.memory[..mark.len()].copy_from_slice(&mark);
        Ok((numbers, Key { path, mark, bells }))
    }

    pub fn open(key: &Key) -> io::Result<Self> {
        let numbers = Self::map(File::options().read(true).write(true).open(&key.path)?, key.bells)?;
        if numbers.memory.starts_with(&key.mark) { Ok(numbers) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Once all have opened them.
    pub fn withdraw(key: Key) {
        if cfg!(not(target_os = "linux")) {
            _ = std::fs::remove_file(key.path);
        }
    }

    pub fn parts(&mut self) -> (&[Bell], &mut [f64]) {
        let (header, numbers) = self.memory.split_at_mut(header(self.bells));
        let bells: &mut [u32] = &mut bytemuck::cast_slice_mut(&mut header[size_of::<u64>()..])[..self.bells];
        // SAFETY: a bell is an atomic `u32`, and all processes use these words as that alone.
        (
            unsafe { std::slice::from_raw_parts(bells.as_mut_ptr().cast(), bells.len()) },
            bytemuck::cast_slice_mut(numbers),
        )
    }

    pub fn numbers(&mut self) -> &mut [f64] {
        self.parts().1
    }

    fn map(file: File, bells: usize) -> io::Result<Self> {
        // SAFETY: only the ranks of one solver have the file. They never resize it, and never write what another reads.
        Ok(Self { memory: unsafe { MmapMut::map_mut(&file) }?, bells, _file: file })
    }
}

fn header(bells: usize) -> usize {
    (size_of::<u64>() + bells * size_of::<Bell>()).next_multiple_of(ALIGNMENT)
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
