// The stop flag and the scalars of the running method, as in `src/backend/state.rs`.
//
// Every shader is preceded by the aliases Stored (matrices and factors), Real (vectors) and Wide
// (the highest precision in use), the block size B, and its own constants: see
// `src/backend/gpu/shader.rs`.

struct State {
    stop: u32,
    steps: u32,
    min_steps: u32,
    max_steps: u32,
    patience: u32,
    best_step: u32,
    scalars: array<Wide>,
}

const GROUP = 256u;
