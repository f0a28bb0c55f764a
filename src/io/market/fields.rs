//! The words and numbers of one line.

use crate::io::error::quoted;

/// The blank-separated fields of a line, up to a `%` comment.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.0.trim_ascii_start();
        if *rest.first()? == b'%' {
            return None;
        }
        let field;
        (field, self.0) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        Some(field)
    }
}

impl Fields<'_> {
    /// The next field as a row or column from 1 to `bound`, which fits `u32`. Returns it from 0.
    #[inline]
    pub fn index(&mut self, axis: &str, bound: u64) -> Result<u32, String> {
        let field = self.next().ok_or_else(|| missing(axis))?;
        match parse_count(field) {
            Some(index) if (1..=bound).contains(&index) => Ok((index - 1) as u32),
            _ => Err(format!("the {axis} {} is not a whole number from 1 to {bound}", quoted(field))),
        }
    }

    /// The next field as a finite value.
    #[inline]
    pub fn value(&mut self) -> Result<f64, String> {
        // Most of a file is values, so the parser finds the end of the field itself.
        let rest = self.0.trim_ascii_start();
        if let Ok((value, length)) = fast_float2::parse_partial::<f64, _>(rest)
            && value.is_finite()
            && rest.get(length).is_none_or(u8::is_ascii_whitespace)
        {
            self.0 = &rest[length..];
            return Ok(value);
        }
        parse_unusual_value(self.next().ok_or_else(|| missing("value"))?)
    }
}

#[cold]
fn missing(what: &str) -> String {
    format!("the {what} is missing; is the file truncated?")
}

/// Reads Fortran's `1.0D+00` and `1.0-100`, and says what is wrong with anything else.
fn parse_unusual_value(field: &[u8]) -> Result<f64, String> {
    let mut standard: Vec<u8> =
        field.iter().map(|&byte| if matches!(byte, b'd' | b'D') { b'e' } else { byte }).collect();
    // An exponent of three digits takes the letter's place.
    if matches!(field, [.., b'0'..=b'9', b'+' | b'-', b'1'..=b'9', _, _]) && field.contains(&b'.') {
        standard.insert(field.len() - 4, b'e');
    }
    let cause = match fast_float2::parse::<f64, _>(&standard) {
        Ok(value) if value.is_finite() => return Ok(value),
        Ok(_) => "is not finite",
        Err(_) if field.contains(&b',') => "has a comma; write a decimal point, not a decimal comma",
        Err(_) => "is not a number",
    };
    Err(format!("the value {} {cause}", quoted(field)))
}

#[inline]
pub(super) fn parse_count(field: &[u8]) -> Option<u64> {
    let digits = match field {
        [b'+', digits @ ..] if !digits.is_empty() => digits,
        _ => field,
    };
    digits.iter().try_fold(0, |count: u64, byte| {
        let digit = byte.is_ascii_digit().then(|| u64::from(byte - b'0'))?;
        count.checked_mul(10)?.checked_add(digit)
    })
}
