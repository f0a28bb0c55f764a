//! The dispatches on the pressure of a matrix.

use super::context::{Context, MAX_GROUPS, Shared, Vector, spans};
use super::kernels;
use super::matrix::Matrix;
use super::shader::{GROUP, Types};

pub(super) fn system(context: &mut Context, a: &Matrix, are_given: bool, [weights, columns, system]: [&Vector; 3]) {
    let (b, pressure, real) = (a.pattern.block_size, a.pressure.unwrap_or(0), context.types.real);
    for segment in &a.segments {
        let groups = segment.rows.len().div_ceil(GROUP).min(MAX_GROUPS);
        let arguments = kernels::PressureSystem {
            b,
            pressure,
            first_row: segment.rows.start,
            rows: segment.rows.len(),
            groups,
            first_entry: segment.entries.start,
            row_sums: a.row_sums(segment),
            well_shares: a.pattern.columns.len(),
            has_wells: a.wells.are_present(),
            weights_are_given: are_given,
            structure: &segment.structure,
            values: &segment.values,
            all_weights: &weights.buffer,
            columns: &columns.buffer,
            system: &system.buffer,
        };
        context.dispatch(
            Types { wide: real, ..context.types },
            groups,
            segment.entries.len() * (b * b + b + 2) * real.bytes(),
            arguments,
        );
    }
}

pub(super) fn residual(context: &mut Context, a: &Matrix, [columns, p, r, out]: [&Vector; 4]) {
    let (b, Shared { scalars, nothing, .. }) = (a.pattern.block_size, context.shared);
    let well_terms = a.wells.apply(context, b, a.pressure, p, true);
    for segment in &a.segments {
        let (length, (span, groups)) = (segment.rows.len() * b, spans(segment.rows.len() * b));
        let arguments = kernels::PressureResidual {
            b,
            guard: context.guard,
            length,
            span,
            first_row: segment.rows.start,
            first_entry: segment.entries.start,
            has_wells: well_terms.is_some(),
            scalars,
            structure: &segment.structure,
            columns: &columns.buffer,
            well_terms: well_terms.unwrap_or(nothing),
            p: &p.buffer,
            r: &r.buffer,
            out: &out.buffer,
        };
        let bytes = (segment.entries.len() * (b + 1) + 2 * length) * r.float.bytes();
        context.dispatch(context.vector_types(), groups, bytes, arguments);
    }
}

pub(super) fn add(context: &mut Context, unknown: usize, p: &Vector, z: &Vector) {
    let (guard, scalars, length, (span, groups)) = (context.guard, &context.shared.scalars, p.length, spans(p.length));
    let arguments = kernels::AddPressure {
        guard,
        length,
        span,
        block_size: z.length / length,
        unknown,
        scalars,
        p: &p.buffer,
        z: &z.buffer,
    };
    context.dispatch(context.vector_types(), groups, p.bytes() + 2 * z.bytes(), arguments);
}
