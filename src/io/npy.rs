//! NumPy's `.npy` format, for arrays of plain numbers.
//!
//! The header is read here because the crates for it allocate whatever length it claims, and bring
//! a parser generator along for its three fields.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use bytemuck::Pod;

use super::error::{Fault, quoted};
use super::limits::{vector_length, zeroed};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// Real headers of plain arrays have 128 bytes.
const MAX_HEADER_BYTES: u32 = 1 << 16;
/// NumPy's own limit.
pub(super) const MAX_DIMENSIONS: usize = 64;
const PIECE_BYTES: usize = 1 << 16;
const NATIVE_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// An array whose header has been read, and whose data comes next in `reader`.
pub(super) struct Array<R> {
    reader: R,
    pub shape: Vec<u64>,
    /// NumPy's letter for the kind of item, such as `f` for floating point.
    kind: char,
    item_bytes: usize,
    byte_swapped: bool,
    fortran_order: bool,
    length: usize,
}

impl<R: Read> Array<R> {
    /// Reads the header, and refuses one that promises more than `available` bytes.
    pub fn open(mut reader: R, available: u64) -> Result<Self, Fault> {
        let header = read_header(&mut reader)?;
        let array = Self::from_header(reader, &header)
            .ok_or_else(|| format!("not an array of plain numbers: the header is {}", quoted(header.as_bytes())))?;
        if (array.length as u64).saturating_mul(array.item_bytes as u64) > available {
            let shape = &array.shape;
            return Err(format!("truncated: {available} bytes cannot hold the shape {shape:?}").into());
        }
        Ok(array)
    }

    fn from_header(reader: R, header: &str) -> Option<Self> {
        // Python 2 wrote text as `u'…'`.
        let header = header.split_ascii_whitespace().collect::<String>().replace('"', "'").replace(":u'", ":'");
        let field = |opening: &str, closing: &[char]| header.split_once(opening)?.1.split(closing).next();
        let descriptor = field("'descr':'", &['\''])?;
        let (kind, width) = item_type(descriptor.strip_prefix(['<', '>', '=', '|']).unwrap_or(descriptor))?;
        let shape: Vec<u64> = field("'shape':(", &[')'])?
            .split_terminator(',')
            // Python 2 wrote long integers as `3L`.
            .map(|side| side.trim_end_matches('L').parse().ok())
            .collect::<Option<_>>()
            .filter(|sides: &Vec<_>| sides.len() <= MAX_DIMENSIONS)?;
        let length = shape.iter().try_fold(1, |length: u64, &side| length.checked_mul(side))?;
        Some(Self {
            reader,
            kind,
            item_bytes: width.checked_mul(if kind == 'U' { 4 } else { 1 })?,
            byte_swapped: descriptor.starts_with(['<', '>']) && !descriptor.starts_with(NATIVE_ORDER),
            fortran_order: field("'fortran_order':", &[',', '}'])?.to_ascii_lowercase().parse().ok()?,
            length: length.try_into().ok()?,
            shape,
        })
    }

    /// Any real type as `f64`, in row-major order.
    pub fn values(self) -> Result<Vec<f64>, Fault> {
        match (self.kind, self.item_bytes) {
            ('f', 8) => self.items(),
            ('f', 4) => self.converted(|value: f32| Ok(value.into())),
            ('c', _) => Err(Fault::invalid("complex values are not supported")),
            _ => self.integers("real numbers of up to 64 bits", |value| Ok(value as f64)),
        }
    }

    /// Any integer type as `u32`, in row-major order.
    pub fn indices(self) -> Result<Vec<u32>, Fault> {
        self.integers("integers", |index| {
            u32::try_from(index).map_err(|_| format!("is {index}, outside 0 to {}", u32::MAX))
        })
    }

    /// Any integer type, in row-major order.
    pub fn signed(self) -> Result<Vec<i64>, Fault> {
        self.integers("integers", |item| i64::try_from(item).map_err(|_| format!("is {item}, which is too great")))
    }

    /// An ASCII string, stored as bytes or as UTF-32.
    pub fn text(mut self) -> Result<Vec<u8>, Fault> {
        let mut text = Vec::new();
        self.reader.by_ref().take(self.item_bytes.min(256) as u64).read_to_end(&mut text)?;
        text.retain(|&byte| byte != 0);
        Ok(text)
    }

    fn integers<T: Pod>(self, expected: &str, convert: impl Fn(i128) -> Result<T, String>) -> Result<Vec<T>, Fault> {
        match (self.kind, self.item_bytes) {
            ('i', 1) => self.converted(|item: i8| convert(item.into())),
            ('i', 2) => self.converted(|item: i16| convert(item.into())),
            ('i', 4) => self.converted(|item: i32| convert(item.into())),
            ('i', 8) => self.converted(|item: i64| convert(item.into())),
            ('u' | 'b', 1) => self.converted(|item: u8| convert(item.into())),
            ('u', 2) => self.converted(|item: u16| convert(item.into())),
            ('u', 4) => self.converted(|item: u32| convert(item.into())),
            ('u', 8) => self.converted(|item: u64| convert(item.into())),
            ('S' | 'U', _) => Err(format!("expected {expected}, found text").into()),
            (kind, bytes) => Err(format!("expected {expected}, found the type `{kind}{bytes}`").into()),
        }
    }

    /// Piece by piece, so that only the result is ever held whole. `S` must have the size of an item.
    fn converted<S: Pod, T: Pod>(mut self, convert: impl Fn(S) -> Result<T, String>) -> Result<Vec<T>, Fault> {
        let mut items: Vec<T> = zeroed(self.length)?;
        let stride = PIECE_BYTES / size_of::<S>();
        let mut piece = vec![S::zeroed(); stride.min(self.length)];
        for (start, items) in (0usize..).step_by(stride).zip(items.chunks_mut(stride)) {
            self.read_items(&mut piece[..items.len()])?;
            for (at, (item, &stored)) in items.iter_mut().zip(&piece).enumerate() {
                *item = convert(stored).map_err(|cause| format!("item {} {cause}", start + at))?;
            }
        }
        self.finish(items)
    }

    /// Reads straight into the result. `T` must have the size of an item.
    fn items<T: Pod>(mut self) -> Result<Vec<T>, Fault> {
        let mut items = zeroed(self.length)?;
        self.read_items(&mut items)?;
        self.finish(items)
    }

    fn read_items<T: Pod>(&mut self, items: &mut [T]) -> Result<(), Fault> {
        let bytes = bytemuck::cast_slice_mut::<T, u8>(items);
        fill(&mut self.reader, bytes)?;
        if self.byte_swapped {
            bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    fn finish<T: Pod>(mut self, items: Vec<T>) -> Result<Vec<T>, Fault> {
        // Reading to the end is also what makes an archive verify its checksum.
        if self.reader.read(&mut [0])? != 0 {
            return Err(format!("there is more data than the shape {:?} holds", self.shape).into());
        }
        self.shape.retain(|&side| side != 1);
        if self.fortran_order && self.shape.len() > 1 {
            return Ok(to_row_major(&items, &self.shape)?);
        }
        Ok(items)
    }
}

/// The kind and the width. NumPy writes `f8`, but the format allows any spelling that `dtype` takes.
fn item_type(name: &str) -> Option<(char, usize)> {
    let (word, digits) = name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
    match (word, digits) {
        ("d" | "double" | "float", "") => Some(('f', 8)),
        ("f" | "single", "") => Some(('f', 4)),
        ("float" | "int" | "uint" | "complex", "8" | "16" | "32" | "64" | "128") => {
            Some((word.chars().next()?, digits.parse::<usize>().ok()? / 8))
        }
        _ => Some((word.parse().ok()?, digits.parse().ok()?)),
    }
}

fn read_header(reader: &mut impl Read) -> Result<String, Fault> {
    let mut start = [0; 8];
    fill(reader, &mut start)?;
    let mut length = [0; 4];
    match start.strip_prefix(MAGIC) {
        Some([1, _]) => fill(reader, &mut length[..2])?,
        Some([2 | 3, _]) => fill(reader, &mut length)?,
        _ => return Err(Fault::invalid("not a NumPy array of version 1, 2 or 3")),
    }
    let length = u32::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(format!("a header of {length} bytes is too long").into());
    }
    let mut header = vec![0; length as usize];
    fill(reader, &mut header)?;
    Ok(String::from_utf8_lossy(&header).into_owned())
}

fn fill(reader: &mut impl Read, bytes: &mut [u8]) -> Result<(), Fault> {
    reader.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Fault::invalid("truncated: the array ends early"),
        _ => error.into(),
    })
}

fn to_row_major<T: Pod>(column_major: &[T], shape: &[u64]) -> io::Result<Vec<T>> {
    let mut row_major = zeroed(column_major.len())?;
    for (from, &item) in column_major.iter().enumerate() {
        let (_, to) = shape.iter().fold((from as u64, 0), |(rest, to), side| (rest / side, to * side + rest % side));
        row_major[to as usize] = item;
    }
    Ok(row_major)
}

pub(super) fn read_vector(file: BufReader<File>) -> Result<Vec<f64>, Fault> {
    let metadata = file.get_ref().metadata()?;
    // A pipe has no size to hold the header to.
    let array = Array::open(file, if metadata.is_file() { metadata.len() } else { u64::MAX })?;
    vector_length(&array.shape, u64::MAX)?;
    array.values()
}

pub(super) fn write_values(out: &mut dyn Write, shape: &[usize], values: &[f64]) -> io::Result<()> {
    write_array(out, "f8", shape, bytemuck::cast_slice(values))
}

/// Writes native-endian `data` of a NumPy type such as `i4`.
pub(super) fn write_array(out: &mut dyn Write, item_type: &str, shape: &[usize], data: &[u8]) -> io::Result<()> {
    const PREAMBLE_BYTES: usize = MAGIC.len() + 4;
    let sides: String = shape.iter().map(|side| format!("{side},")).collect();
    let header = format!("{{'descr': '{NATIVE_ORDER}{item_type}', 'fortran_order': False, 'shape': ({sides})}}");
    // The format asks for the data to start at a multiple of 64 bytes, after a newline.
    let width = (PREAMBLE_BYTES + header.len() + 1).next_multiple_of(64) - PREAMBLE_BYTES - 1;
    out.write_all(MAGIC)?;
    out.write_all(&[1, 0])?;
    out.write_all(&(width as u16 + 1).to_le_bytes())?;
    writeln!(out, "{header:width$}")?;
    out.write_all(data)
}
