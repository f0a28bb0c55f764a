//! Sums of products in about twice the precision of `f64`: Dot2 of Ogita, Rump and Oishi
//! (SIAM J. Sci. Comput. 26(6), 2005), with a running bound on what is still lost.

/// The number `high + low`, to within `error`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Compensated {
    high: f64,
    low: f64,
    pub error: f64,
}

impl Compensated {
    #[inline(always)]
    pub fn of(value: f64) -> Self {
        Self { high: value, ..Self::default() }
    }

    #[inline(always)]
    pub fn within(value: f64, error: f64) -> Self {
        Self { high: value, low: 0.0, error }
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        self.high + self.low
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        let sum = self.high + product;
        let taken = sum - self.high;
        let lost = (self.high - (sum - taken)) + (product - taken) + a.mul_add(b, -product);
        (self.high, self.low) = (sum, self.low + lost);
        self.error += f64::EPSILON * (lost.abs() + self.low.abs());
    }

    #[inline(always)]
    pub fn add_scaled(&mut self, factor: f64, other: Self) {
        self.add_product(factor, other.high);
        self.add_product(factor, other.low);
        self.error += factor.abs() * other.error;
    }
}

/// Four of them side by side, which fill a register.
#[derive(Clone, Copy, Default)]
pub(crate) struct FourCompensated([[f64; 4]; 3]);

impl FourCompensated {
    #[inline(always)]
    pub fn add_products(&mut self, a: [f64; 4], b: f64) {
        for (lane, a) in a.into_iter().enumerate() {
            let mut sum = self.get(lane);
            sum.add_product(a, b);
            (self.0[0][lane], self.0[1][lane], self.0[2][lane]) = (sum.high, sum.low, sum.error);
        }
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> Compensated {
        Compensated { high: self.0[0][lane], low: self.0[1][lane], error: self.0[2][lane] }
    }
}
