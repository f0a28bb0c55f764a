//! Writes formulas as the function that `shaders/formulas.wgsl` calls. Twin of `device/cpu/formulas.rs`.

use std::collections::BTreeSet;

use crate::program::{Array, Binary, Condition, Element, Expr, Formulas, Scalar, Statement, Unary};

pub(super) struct Translation {
    pub wgsl: String,
    /// The formulas name no scalar from here on.
    pub extent: usize,
    /// Those of the loops around this point. They stay in registers, as integers.
    counters: Vec<Scalar>,
    arrays: Vec<Array>,
    held: BTreeSet<usize>,
}

impl Translation {
    /// Scalars outside the arrays are kept in registers meanwhile, which halves the time.
    pub fn new(formulas: &Formulas) -> Self {
        let mut translation = Self {
            wgsl: String::new(),
            extent: Scalar::DISCARDED.0 + 1,
            counters: Vec::new(),
            arrays: Vec::new(),
            held: BTreeSet::new(),
        };
        // The first time is only to find the arrays.
        translation.block(formulas);
        translation.held.clear();
        let body = translation.block(formulas);
        let each = |line: fn(&usize) -> String| translation.held.iter().map(line).collect::<String>();
        let (declared, loaded) =
            (each(|at| format!("var<private> s{at}: Wide;\n")), each(|at| format!("s{at} = s[{at}];\n")));
        let stored = each(|at| format!("s[{at}] = s{at};\n"));
        translation.wgsl =
            format!("{declared}fn statements() {body}fn formulas() {{\n{loaded}statements();\n{stored}}}\n");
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
                let (turn, end) = (format!("turn{}", counter.0), self.integer(end));
                self.counters.push(*counter);
                let body = self.block(body);
                self.counters.pop();
                format!(
                    "{{ let end = min({end}, i32(SCALARS));\nfor (var {turn} = 0; {turn} < end; {turn}++) {body}}}\n"
                )
            }
            Statement::Stop(reason) => {
                format!(
                    "{} = Wide({reason});\n{} = Wide(0);\nreturn;\n",
                    self.scalar(Scalar::STOP),
                    self.scalar(Scalar::RUNNING)
                )
            }
        }
    }

    fn scalar(&mut self, Scalar(index): Scalar) -> String {
        self.extent = self.extent.max(index + 1);
        if self.arrays.iter().any(|array| (array.first..array.first + array.length).contains(&index)) {
            return format!("s[{index}]");
        }
        self.held.insert(index);
        format!("s{index}")
    }

    fn element(&mut self, Element { array, index }: &Element) -> String {
        self.extent = self.extent.max(array.first + array.length);
        self.arrays.push(*array);
        format!("s[{} + {}]", array.first, self.integer(index))
    }

    /// For an index or a count.
    fn integer(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => number.to_string(),
            Expr::Scalar(counter) if self.counters.contains(counter) => format!("turn{}", counter.0),
            Expr::Binary(operator @ (Binary::Add | Binary::Subtract | Binary::Multiply), operands) => {
                binary(*operator, self.integer(&operands[0]), self.integer(&operands[1]))
            }
            other => format!("i32({})", self.expr(other)),
        }
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => format!("Wide({number:?})"),
            Expr::Scalar(counter) if self.counters.contains(counter) => format!("Wide(turn{})", counter.0),
            Expr::Scalar(scalar) => self.scalar(*scalar),
            Expr::Element(element) => self.element(element),
            Expr::Unary(Unary::Negate, operand) => format!("(-{})", self.expr(operand)),
            Expr::Unary(Unary::Abs, operand) => format!("abs({})", self.expr(operand)),
            Expr::Unary(Unary::Sqrt, operand) => format!("sqrt({})", self.expr(operand)),
            Expr::Binary(operator, operands) => binary(*operator, self.expr(&operands[0]), self.expr(&operands[1])),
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

fn binary(operator: Binary, a: String, b: String) -> String {
    match operator {
        Binary::Add => format!("({a} + {b})"),
        Binary::Subtract => format!("({a} - {b})"),
        Binary::Multiply => format!("({a} * {b})"),
        Binary::Divide => format!("({a} / {b})"),
        Binary::Max => format!("max({a}, {b})"),
    }
}
