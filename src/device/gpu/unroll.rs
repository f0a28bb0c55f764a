//! Writes out the loops that a shader marks with `// unrolled`.
//!
//! An array stays in registers only if every index into it is a constant. Drivers cannot be trusted
//! to get there: NVIDIA's leaves `f64` blocks in memory, which makes the product twenty times slower.

const MARK: &str = "++) { // unrolled";
/// For a loop around so much code that large blocks would take a compiler minutes.
const MARK_IF_SMALL: &str = "++) { // unrolled if B <= 4";

/// `constant` gives the value of a loop's bound that is not a literal.
pub(super) fn unroll(text: &str, constant: &dyn Fn(&str) -> usize) -> String {
    let mut out = String::with_capacity(4 * text.len());
    write_lines(&text.lines().collect::<Vec<_>>(), constant, &mut out);
    out
}

fn write_lines(mut lines: &[&str], constant: &dyn Fn(&str) -> usize, out: &mut String) {
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        if !(line.ends_with(MARK) || (line.ends_with(MARK_IF_SMALL) && constant("B") <= 4)) {
            out.extend([line.trim_start(), "\n"]);
            continue;
        }
        let words: Vec<&str> = line.split([' ', ';']).filter(|word| !word.is_empty()).collect();
        let ["for", "(var", name, "=", start, _, "<", end, ..] = words[..] else {
            panic!("an unrolled loop must read `for (var k = START; k < END; k++)`: {line}");
        };
        let value = |word: &str| word.trim_end_matches('u').parse().unwrap_or_else(|_| constant(word));
        let closing = format!("{}}}", &line[..line.len() - line.trim_start().len()]);
        let length = rest.iter().position(|line| *line == closing).expect("the loop ends at its own indentation");
        for index in value(start)..value(end) {
            out.push_str(&format!("{{ const {name} = {index}u;\n"));
            write_lines(&rest[..length], constant, out);
            out.push_str("}\n");
        }
        lines = &rest[length + 1..];
    }
}
