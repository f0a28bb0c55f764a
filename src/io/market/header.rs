//! The banner, the comments and the size line of a Matrix Market file.

use super::fields::{Fields, parse_count};
use crate::io::error::{Fault, quoted};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// A row, a column and a value on each line.
    Coordinate,
    /// A row and a column on each line, and every value is 1.
    Pattern,
    /// A value on each line, column by column.
    Array,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
}

pub(super) struct Header {
    pub layout: Layout,
    pub symmetry: Symmetry,
    pub shape: [u64; 2],
    /// The number of data lines promised.
    pub entries: u64,
    /// From Dune's comment, else 1 × 1.
    pub block: [usize; 2],
    /// The number of the size line, which is the header's last.
    pub size_line: usize,
}

impl Header {
    /// Returns the header and the text after it.
    pub fn parse(text: &[u8]) -> Result<(Self, &[u8]), Fault> {
        let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let (mut banner, mut block, mut number) = (None, [1, 1], 0);
        while !rest.is_empty() {
            let line;
            (line, rest) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
            number += 1;
            let here = |cause: String| Fault::at_line(number, cause);
            match (line.trim_ascii(), banner) {
                ([], _) => {}
                (line, None) => banner = Some(parse_banner(line).map_err(here)?),
                ([b'%', comment @ ..], _) => block = parse_block(comment).map_err(here)?.unwrap_or(block),
                (line, Some((layout, symmetry))) => {
                    let (shape, entries) = parse_sizes(line, layout, symmetry).map_err(here)?;
                    return Ok((Self { layout, symmetry, shape, entries, block, size_line: number }, rest));
                }
            }
        }
        Err(match banner {
            Some(_) => Fault::at_line(number, "truncated: the file ends before the size line"),
            None => Fault::invalid("the file is empty"),
        })
    }

    /// The most values that the file can stand for, mirror images included.
    pub fn most_values(&self) -> u64 {
        self.entries.saturating_mul(if self.symmetry == Symmetry::General { 1 } else { 2 })
    }
}

fn parse_banner(line: &[u8]) -> Result<(Layout, Symmetry), String> {
    let percent_signs = line.iter().take_while(|&&byte| byte == b'%').count();
    let words: Vec<_> = Fields(&line[percent_signs..]).take(6).map(<[u8]>::to_ascii_lowercase).collect();
    let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
    let [b"matrixmarket", b"matrix", format, field, symmetry] = words[..] else {
        return Err(format!(
            "expected a banner such as `%%MatrixMarket matrix coordinate real general`, found {}",
            quoted(line)
        ));
    };
    let layout = match (format, field) {
        (_, b"complex") => return Err("complex values are not supported".into()),
        (b"coordinate", b"real" | b"double" | b"integer" | b"unsigned-integer") => Layout::Coordinate,
        (b"array", b"real" | b"double" | b"integer" | b"unsigned-integer") => Layout::Array,
        (b"coordinate", b"pattern") => Layout::Pattern,
        _ => return Err(format!("unknown format {} of {}", quoted(format), quoted(field))),
    };
    let symmetry = match symmetry {
        b"general" => Symmetry::General,
        b"symmetric" | b"hermitian" => Symmetry::Symmetric,
        b"skew-symmetric" => Symmetry::Skew,
        _ => return Err(format!("unknown symmetry {}", quoted(symmetry))),
    };
    Ok((layout, symmetry))
}

/// The block shape, if the comment is Dune's `ISTL_STRUCT blocked B B`.
fn parse_block(comment: &[u8]) -> Result<Option<[usize; 2]>, String> {
    let mut fields = Fields(comment);
    let mut next_is = |word: &[u8]| fields.next().is_some_and(|field| field.eq_ignore_ascii_case(word));
    if !(next_is(b"ISTL_STRUCT") && next_is(b"blocked")) {
        return Ok(None);
    }
    let mut side = || usize::try_from(parse_count(fields.next()?)?).ok().filter(|&side| side > 0);
    match (side(), side()) {
        (Some(height), Some(width)) => Ok(Some([height, width])),
        _ => Err("expected two positive sizes after `ISTL_STRUCT blocked`".into()),
    }
}

fn parse_sizes(line: &[u8], layout: Layout, symmetry: Symmetry) -> Result<([u64; 2], u64), String> {
    let sizes: Option<Vec<_>> = Fields(line).take(4).map(parse_count).collect();
    let (shape, entries) = match (layout, sizes.as_deref()) {
        (Layout::Array, Some(&[rows, columns])) => {
            let entries = match symmetry {
                Symmetry::General => rows.saturating_mul(columns),
                Symmetry::Symmetric => rows.saturating_mul(rows.saturating_add(1)) / 2,
                Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
            };
            ([rows, columns], entries)
        }
        (Layout::Array, _) => return Err(format!("expected `ROWS COLUMNS`, found {}", quoted(line))),
        (_, Some(&[rows, columns, entries])) => ([rows, columns], entries),
        _ => return Err(format!("expected `ROWS COLUMNS ENTRIES`, found {}", quoted(line))),
    };
    if symmetry != Symmetry::General && shape[0] != shape[1] {
        return Err(format!("a {} x {} matrix cannot be symmetric", shape[0], shape[1]));
    }
    Ok((shape, entries))
}
