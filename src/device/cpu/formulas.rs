//! Evaluates formulas. Twin of `device/gpu/formulas.rs`.

use std::ops::ControlFlow;

use crate::program::{Binary, Condition, Element, Expr, Formulas, Scalar, Statement, Unary};

pub(super) fn run(formulas: &Formulas, scalars: &mut [f64]) -> ControlFlow<()> {
    for statement in &formulas.0 {
        match statement {
            Statement::Set(scalar, expr) => scalars[scalar.0] = value(expr, scalars),
            Statement::SetElement(element, expr) => scalars[place(element, scalars)] = value(expr, scalars),
            Statement::When(condition, body) if holds(condition, scalars) => run(body, scalars)?,
            Statement::When(..) => {}
            Statement::Repeat { counter, end, body } => {
                for turn in 0..value(end, scalars) as usize {
                    scalars[counter.0] = turn as f64;
                    run(body, scalars)?;
                }
            }
            Statement::Stop(reason) => {
                (scalars[Scalar::STOP.0], scalars[Scalar::RUNNING.0]) = (f64::from(*reason), 0.0);
                return ControlFlow::Break(());
            }
        }
    }
    ControlFlow::Continue(())
}

fn place(element: &Element, scalars: &[f64]) -> usize {
    element.array.scalar(value(&element.index, scalars) as usize).0
}

#[inline(always)]
fn value(expr: &Expr, scalars: &[f64]) -> f64 {
    match expr {
        Expr::Number(number) => *number,
        Expr::Scalar(scalar) => scalars[scalar.0],
        compound => compound_value(compound, scalars),
    }
}

fn compound_value(expr: &Expr, scalars: &[f64]) -> f64 {
    match expr {
        Expr::Number(_) | Expr::Scalar(_) => unreachable!("`value` takes these"),
        Expr::Element(element) => scalars[place(element, scalars)],
        Expr::Unary(Unary::Negate, operand) => -value(operand, scalars),
        Expr::Unary(Unary::Abs, operand) => value(operand, scalars).abs(),
        Expr::Unary(Unary::Sqrt, operand) => value(operand, scalars).sqrt(),
        Expr::Binary(operator, operands) => {
            let (a, b) = (value(&operands[0], scalars), value(&operands[1], scalars));
            match operator {
                Binary::Add => a + b,
                Binary::Subtract => a - b,
                Binary::Multiply => a * b,
                Binary::Divide => a / b,
                Binary::Max => a.max(b),
            }
        }
    }
}

fn holds(condition: &Condition, scalars: &[f64]) -> bool {
    match condition {
        Condition::Below(a, b) => value(a, scalars) < value(b, scalars),
        Condition::AtMost(a, b) => value(a, scalars) <= value(b, scalars),
        Condition::NotFinite(expr) => !value(expr, scalars).is_finite(),
        Condition::Both(parts) => parts.iter().all(|part| holds(part, scalars)),
        Condition::Either(parts) => parts.iter().any(|part| holds(part, scalars)),
    }
}
