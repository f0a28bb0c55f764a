//! Writes formulas as the function that `shaders/formulas.wgsl` calls. Twin of `device/cpu/formulas.rs`.

use crate::program::{Binary, Condition, Element, Expr, Formulas, Scalar, Statement, Unary};

pub(super) struct Translation {
    pub wgsl: String,
    /// The formulas name no scalar from here on.
    pub extent: usize,
}

impl Translation {
    pub fn new(formulas: &Formulas) -> Self {
        let mut translation = Self { wgsl: String::new(), extent: Scalar::DISCARDED.0 + 1 };
        translation.wgsl = format!("fn formulas() {}", translation.block(formulas));
        translation
    }

    fn block(&mut self, formulas: &Formulas) -> String {
        format!("{{\n{}}}\n", formulas.0.iter().map(|statement| self.statement(statement)).collect::<String>())
    }

    fn statement(&mut self, statement: &Statement) -> String {
        match statement {
            Statement::Set(scalar, value) => format!("{} = {};\n", self.scalar(*scalar), self.expr(value)),
            Statement::SetElement(element, value) => format!("{} = {};\n", self.element(element), self.expr(value)),
            Statement::When(condition, body) => format!("if {} {}", self.condition(condition), self.block(body)),
            Statement::Repeat { counter, end, body } => {
                let (counter, end, body) = (self.scalar(*counter), self.expr(end), self.block(body));
                format!(
                    "for (var turn = 0u; turn < min(u32({end}), SCALARS); turn++) {{\n{counter} = Wide(turn);\n{body}}}\n"
                )
            }
            Statement::Stop(reason) => format!("{} = Wide({reason});\nreturn;\n", self.scalar(Scalar::STOP)),
        }
    }

    fn scalar(&mut self, Scalar(index): Scalar) -> String {
        self.extent = self.extent.max(index + 1);
        format!("s[{index}]")
    }

    fn element(&mut self, Element { array, index }: &Element) -> String {
        self.extent = self.extent.max(array.first + array.length);
        format!("s[{}u + u32({})]", array.first, self.expr(index))
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => format!("Wide({number:?})"),
            Expr::Scalar(scalar) => self.scalar(*scalar),
            Expr::Element(element) => self.element(element),
            Expr::Unary(Unary::Negate, operand) => format!("(-{})", self.expr(operand)),
            Expr::Unary(Unary::Abs, operand) => format!("abs({})", self.expr(operand)),
            Expr::Unary(Unary::Sqrt, operand) => format!("sqrt({})", self.expr(operand)),
            Expr::Binary(operator, operands) => {
                let (a, b) = (self.expr(&operands[0]), self.expr(&operands[1]));
                match operator {
                    Binary::Add => format!("({a} + {b})"),
                    Binary::Subtract => format!("({a} - {b})"),
                    Binary::Multiply => format!("({a} * {b})"),
                    Binary::Divide => format!("({a} / {b})"),
                    Binary::Max => format!("max({a}, {b})"),
                }
            }
        }
    }

    fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::Below(a, b) => format!("({} < {})", self.expr(a), self.expr(b)),
            Condition::AtMost(a, b) => format!("({} <= {})", self.expr(a), self.expr(b)),
            Condition::NotFinite(expr) => format!("!is_finite({})", self.expr(expr)),
            Condition::Both(parts) => format!("({} & {})", self.condition(&parts[0]), self.condition(&parts[1])),
            Condition::Either(parts) => format!("({} | {})", self.condition(&parts[0]), self.condition(&parts[1])),
        }
    }
}
