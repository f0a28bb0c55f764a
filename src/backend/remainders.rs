//! What rounding took from the matrix. Only the true residual needs it, so it travels while the device iterates.

use crate::matrix::Values;
use crate::model::DeviceResult;
use crate::program::{Device, Input, Matrix};

/// About as many travel in the time of one application.
const VALUES_IN_A_PART: usize = 5_000_000;

#[derive(Clone, Copy)]
pub(super) struct Remainders {
    to: Matrix,
    scale: f64,
    pub are_wanted: bool,
    /// The rows from here on have not been sent.
    next_row: usize,
}

impl Remainders {
    /// Of the values that were loaded with `scale`.
    pub fn new(to: Matrix, scale: f64) -> Self {
        Self { to, scale, are_wanted: false, next_row: 0 }
    }

    pub async fn send_the_rest(&mut self, device: &mut dyn Device, values: &Values<'_>) -> DeviceResult<()> {
        while self.send_a_part(device, values).await? {}
        Ok(())
    }

    /// Returns whether there was a part to send.
    pub async fn send_a_part(&mut self, device: &mut dyn Device, values: &Values<'_>) -> DeviceResult<bool> {
        let (Self { to, scale, are_wanted, next_row }, pattern) = (*self, values.pattern);
        let part = pattern.runs(next_row..pattern.rows(), VALUES_IN_A_PART / pattern.area()).next();
        let Some(rows) = part.filter(|_| are_wanted) else { return Ok(false) };
        device.write(Input::Remainders { to, values, rows: rows.clone(), scale }).await?;
        self.next_row = rows.end;
        Ok(true)
    }
}
