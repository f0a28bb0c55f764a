//! The sums from which the norms of a true residual follow, with bounds on their rounding errors.

/// One scalar row of a residual.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub residual: f64,
    /// A bound on its rounding error.
    pub error: f64,
    pub rhs: f64,
    /// The magnitude of the row's largest entry.
    pub size: f64,
}

/// Powers of two that keep the squares in range.
#[derive(Clone, Copy)]
pub(crate) struct Scales {
    pub plain: f64,
    pub equilibrated: f64,
}

/// Over some rows: the squares of r and of its error bound e, and then those of r, e and b with
/// each row divided by its size. `shaders/true_residual.wgsl` sums the same.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Squares(pub [f64; 5]);

/// A number that is within `error` of `value`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounded {
    pub value: f64,
    pub error: f64,
}

/// ‖r‖ / ‖b‖ in the caller's units, and with each row divided by its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reductions<T = f64> {
    pub plain: T,
    pub equilibrated: T,
}

impl Squares {
    #[inline(always)]
    pub(super) fn add_row(&mut self, row: Row, scales: Scales) {
        // An empty row is left to the plain norm.
        let weight = if row.size > 0.0 { scales.equilibrated / row.size } else { 0.0 };
        let (plain, Row { residual, error, rhs, .. }) = (scales.plain, row);
        let terms = [plain * residual, plain * error, weight * residual, weight * error, weight * rhs];
        for (sum, term) in self.0.iter_mut().zip(terms) {
            *sum += term * term;
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }

    /// Whether the scale of the equilibrated rows suited them.
    pub fn is_in_range(&self) -> bool {
        (1e-200..1e200).contains(&self.0[4])
    }

    /// `scaled_rhs_norm` is ‖b‖ times the plain scale.
    pub fn reductions(&self, scaled_rhs_norm: f64) -> Reductions<Bounded> {
        let [r, error, equilibrated_r, equilibrated_error, equilibrated_b] = self.0.map(f64::sqrt);
        let relative = |value: f64, error: f64, to: f64| Bounded { value: value / to, error: error / to };
        let plain = relative(r, error, scaled_rhs_norm);
        let equilibrated = relative(equilibrated_r, equilibrated_error, equilibrated_b);
        // Where b lies wholly in empty rows there is nothing to compare with.
        Reductions { plain, equilibrated: if equilibrated_b == 0.0 { plain } else { equilibrated } }
    }
}

impl Reductions {
    pub const fn both(value: f64) -> Self {
        Self { plain: value, equilibrated: value }
    }
}

impl Reductions<Bounded> {
    pub fn values(self) -> Reductions {
        Reductions { plain: self.plain.value, equilibrated: self.equilibrated.value }
    }

    pub fn upper_bounds(self) -> Reductions {
        let upper = |bounded: Bounded| bounded.value + bounded.error;
        Reductions { plain: upper(self.plain), equilibrated: upper(self.equilibrated) }
    }
}
