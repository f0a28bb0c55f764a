//! The data lines of a Matrix Market file, parsed in parallel.

use rayon::prelude::*;

use super::fields::Fields;
use super::header::{Header, Layout, Symmetry};
use crate::io::entries::Entry;
use crate::io::error::{Fault, quoted};

const CHUNK_BYTES: usize = 1 << 20;

/// The stored entries in file order, in one list for each chunk of text.
///
/// The header's shape must fit `u32`. Memory follows the text, never the count that is promised.
pub(super) fn parse(header: &Header, body: &[u8]) -> Result<Vec<Vec<Entry>>, Fault> {
    let parsed = chunks(body).into_par_iter().map(|chunk| parse_chunk(header, chunk));
    let parsed: Vec<_> = parsed.collect::<Result<_, _>>()?;

    let mut lists = Vec::with_capacity(parsed.len());
    let mut found = 0;
    for (entries, failure) in parsed {
        found += entries.len() as u64;
        if found > header.entries {
            let cause = format!("there are more entries than the {} promised", header.entries);
            return Err(Fault::at_line(line_of_entry(header, body, header.entries), cause));
        }
        if let Some(cause) = failure {
            return Err(Fault::at_line(line_of_entry(header, body, found), cause));
        }
        lists.push(entries);
    }
    if found < header.entries {
        let cause = format!("truncated: the file ends after {found} of {} entries", header.entries);
        return Err(Fault::at_line(
            header.size_line + lines(body.trim_ascii_end()).filter(|_| found > 0).count(),
            cause,
        ));
    }

    if header.layout == Layout::Array {
        place_array_values(header, &mut lists);
    } else if header.symmetry != Symmetry::General {
        check_one_triangle(header, body, &lists)?;
    }
    Ok(lists)
}

fn chunks(mut text: &[u8]) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let newline = text.get(CHUNK_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail));
        let chunk;
        (chunk, text) = text.split_at(newline.map_or(text.len(), |at| CHUNK_BYTES + at + 1));
        chunks.push(chunk);
    }
    chunks
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}

fn holds_data(line: &[u8]) -> bool {
    line.trim_ascii_start().first().is_some_and(|&byte| byte != b'%')
}

/// Lines are counted only once there is an error to report.
fn line_of_entry(header: &Header, body: &[u8], entry: u64) -> usize {
    let mut data_lines = lines(body).enumerate().filter(|(_, line)| holds_data(line));
    header.size_line + data_lines.nth(entry as usize).map_or(0, |(index, _)| index + 1)
}

/// The entries up to the first bad line, and what is wrong with that line.
fn parse_chunk(header: &Header, chunk: &[u8]) -> Result<(Vec<Entry>, Option<String>), Fault> {
    // One more than was promised is enough to refuse the file.
    let most = header.entries.saturating_add(1).min(memchr::memchr_iter(b'\n', chunk).count() as u64 + 1) as usize;
    let mut entries = Vec::new();
    entries.try_reserve_exact(most)?;
    let mut data_lines = lines(chunk).filter(|line| holds_data(line)).take(most);
    let failure = data_lines.try_for_each(|line| parse_line(header, line).map(|entry| entries.push(entry))).err();
    entries.shrink_to_fit();
    Ok((entries, failure))
}

#[inline]
fn parse_line(header: &Header, line: &[u8]) -> Result<Entry, String> {
    let mut fields = Fields(line);
    let (row, column) = match header.layout {
        Layout::Array => (0, 0),
        _ => (fields.index("row", header.shape[0])?, fields.index("column", header.shape[1])?),
    };
    let value = if header.layout == Layout::Pattern { 1.0 } else { fields.value()? };
    if let Some(extra) = fields.next() {
        return Err(format!("unexpected {} after the entry; a line holds one real entry", quoted(extra)));
    }
    if header.symmetry == Symmetry::Skew && header.layout != Layout::Array && row == column && value != 0.0 {
        return Err("a skew-symmetric matrix must have a zero diagonal".into());
    }
    Ok(Entry { row, column, value })
}

/// An array lists its columns in turn: whole, or from the diagonal down if it has a symmetry.
fn place_array_values(header: &Header, lists: &mut [Vec<Entry>]) {
    let [rows, columns] = header.shape.map(|side| side as u32);
    let places = (0..columns).flat_map(|column| {
        let first_row = match header.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        };
        (first_row..rows).map(move |row| (row, column))
    });
    for (entry, place) in lists.iter_mut().flatten().zip(places) {
        (entry.row, entry.column) = place;
    }
}

/// Mirroring a file that stores both triangles would silently double its values.
fn check_one_triangle(header: &Header, body: &[u8], lists: &[Vec<Entry>]) -> Result<(), Fault> {
    let mut sides = (0..)
        .zip(lists.iter().flatten())
        .filter(|(_, entry)| entry.row != entry.column)
        .map(|(index, entry)| (index, entry.row > entry.column));
    if let Some((_, first_side)) = sides.next()
        && let Some((index, _)) = sides.find(|&(_, side)| side != first_side)
    {
        let cause = "the banner declares a symmetry, but there are entries on both sides of the \
                     diagonal; store one triangle, or declare `general`";
        return Err(Fault::at_line(line_of_entry(header, body, index), cause));
    }
    Ok(())
}
