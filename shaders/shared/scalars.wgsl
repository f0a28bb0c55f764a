// The device's scalars, as in `src/program/formula.rs`. The shader declares `scalars` and `params.guard`.

fn is_guarded() -> bool {
    return scalars[params.guard] != Wide(0);
}

// `code` is a scalar's index or ONE, plus NEGATED.
fn coefficient(code: u32) -> Wide {
    let size = select(scalars[code & ~(NEGATED | ONE)], Wide(1), code == ONE);
    return select(size, -size, code >= NEGATED);
}
