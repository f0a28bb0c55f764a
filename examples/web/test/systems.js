// Wells for a generated system, and its true residual, computed without the solver.

const range = (length) => Array.from({ length }, (_, index) => index);
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

function times({ blockSize: size, rowOffsets, columns, values }, x) {
  return range(x.length).map((row) => {
    const cell = Math.floor(row / size);
    let sum = 0;
    for (let block = rowOffsets[cell]; block < rowOffsets[cell + 1]; block++) {
      const start = (block * size + (row % size)) * size;
      sum += dot(values.slice(start, start + size), x.slice(columns[block] * size, (columns[block] + 1) * size));
    }
    return sum;
  });
}

/** A chain of segments, each with two perforations and an equation for each of a cell's unknowns.
 * B is a share of the cell's own diagonal block, so the well matters in the matrix's units. */
export function well({ blockSize: size, rowOffsets, columns, values }, firstCell, segmentCount) {
  const identity = (factor) => range(size * size).map((at) => (at % (size + 1) === 0 ? factor : 0));
  const diagonal = (cell) => {
    const block = columns.indexOf(cell, rowOffsets[cell]);
    return values.slice(block * size * size, (block + 1) * size * size);
  };
  const cells = range(2 * segmentCount).map((index) => firstCell + index);
  const rows = range(segmentCount).map((row) => range(segmentCount).filter((other) => Math.abs(other - row) <= 1));
  return {
    cells,
    segments: cells.map((_, index) => index >> 1),
    b: cells.flatMap(diagonal),
    c: cells.flatMap(() => identity(-0.2)),
    d: {
      blockSize: size,
      rowOffsets: range(segmentCount + 1).map((row) => rows.slice(0, row).flat().length),
      columns: rows.flat(),
      values: rows.flatMap((others, row) => others.flatMap((other) => identity(other === row ? 1 : -0.2))),
    },
  };
}

/** Adds to a cell's diagonal block ten times itself, and returns a well that takes that back. */
export function strongWell(matrix, cell) {
  const { b, c, d } = well(matrix, cell, 1);
  const area = matrix.blockSize ** 2;
  const start = matrix.columns.indexOf(cell, matrix.rowOffsets[cell]) * area;
  for (const at of range(area)) matrix.values[start + at] *= 11;
  return { cells: [cell], segments: [0], b: b.slice(0, area), c: c.slice(0, area).map((value) => -50 * value), d };
}

/** Adds CᵀD⁻¹B x to `sum`. */
function addWellTerm({ cells, segments, b, c, d }, x, sum) {
  const size = d.blockSize;
  const entries = range(b.length).map((at) => {
    const perforation = Math.floor(at / size ** 2);
    const equation = segments[perforation] * size + (Math.floor(at / size) % size);
    return { at, equation, unknown: cells[perforation] * size + (at % size) };
  });
  const bx = range((d.rowOffsets.length - 1) * size).fill(0);
  for (const { at, equation, unknown } of entries) bx[equation] += b[at] * x[unknown];
  // ‖I − D‖ is at most 0.4, so Richardson's iteration reaches rounding error.
  let t = bx;
  for (let sweep = 0; sweep < 50; sweep++) t = times(d, t).map((product, row) => t[row] + bx[row] - product);
  for (const { at, equation, unknown } of entries) sum[unknown] += c[at] * t[equation];
}

/** ‖b − (A − Σ CᵀD⁻¹B) x‖₂ / ‖b‖₂ */
export function reduction({ matrix, rhs, wells }, x) {
  const residual = times(matrix, x).map((product, row) => rhs[row] - product);
  for (const each of wells) addWellTerm(each, x, residual);
  return Math.sqrt(dot(residual, residual) / dot(rhs, rhs));
}
