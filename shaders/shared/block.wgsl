// Arithmetic on one cell's unknowns and on one row-major block. The shader declares `values`.
//
// Zeros are declared as `var x: T;` and never written `T()`. Where two array types are the same,
// naga's HLSL defines their constructors twice.

alias Cell = array<Real, B>;
alias Block = array<Real, AREA>;

fn load_block(slot: u32) -> Block {
    var block: Block;
    for (var k = 0u; k < AREA; k++) { // unrolled
        block[k] = Real(values[slot * AREA + k]);
    }
    return block;
}

// sum + sign · block · x
fn add_product(sum: Cell, sign: Real, block: Block, x: Cell) -> Cell {
    var result = sum;
    for (var r = 0u; r < B; r++) { // unrolled
        var term = block[r * B] * x[0];
        for (var c = 1u; c < B; c++) { // unrolled
            term += block[r * B + c] * x[c];
        }
        result[r] += sign * term;
    }
    return result;
}

fn multiply(left: Block, right: Block) -> Block {
    var product: Block;
    for (var r = 0u; r < B; r++) { // unrolled
        for (var k = 0u; k < B; k++) { // unrolled
            for (var c = 0u; c < B; c++) { // unrolled
                product[r * B + c] += left[r * B + k] * right[k * B + c];
            }
        }
    }
    return product;
}

// Gauss–Jordan elimination, with each pivot chosen relative to the size of its row. A pivot that is
// exactly zero is replaced by that size, so a singular block still gives a usable preconditioner.
fn invert(block: Block) -> Block {
    var left = block;
    var right: Block;
    for (var r = 0u; r < B; r++) { // unrolled
        var size = Real(0);
        for (var c = 0u; c < B; c++) { // unrolled
            size = max(size, abs(left[r * B + c]));
        }
        let scale = Real(1) / select(Real(1), size, size > Real(0));
        for (var c = 0u; c < B; c++) { // unrolled
            left[r * B + c] *= scale;
        }
        right[r * B + r] = scale;
    }
    for (var k = 0u; k < B; k++) { // unrolled if B <= 4
        for (var r = 0u; r < B; r++) { // unrolled if B <= 4
            let exchange = r > k && abs(left[r * B + k]) > abs(left[k * B + k]);
            for (var c = 0u; c < B; c++) { // unrolled
                let above = vec2(left[k * B + c], right[k * B + c]);
                let below = vec2(left[r * B + c], right[r * B + c]);
                left[k * B + c] = select(above.x, below.x, exchange);
                right[k * B + c] = select(above.y, below.y, exchange);
                left[r * B + c] = select(below.x, above.x, exchange);
                right[r * B + c] = select(below.y, above.y, exchange);
            }
        }
        let pivot = left[k * B + k];
        let reciprocal = Real(1) / select(pivot, Real(1), pivot == Real(0));
        for (var c = 0u; c < B; c++) { // unrolled
            left[k * B + c] *= reciprocal;
            right[k * B + c] *= reciprocal;
        }
        for (var r = 0u; r < B; r++) { // unrolled if B <= 4
            if r != k {
                // Negated and added, since FXC cannot compile the subtraction.
                let factor = -left[r * B + k];
                for (var c = 0u; c < B; c++) { // unrolled
                    left[r * B + c] += factor * left[k * B + c];
                    right[r * B + c] += factor * right[k * B + c];
                }
            }
        }
    }
    return right;
}
