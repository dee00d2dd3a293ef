//! The subset of Python that `eval` reads, and the flat code that it becomes.
//!
//! Code is postfix and runs on a stack, so nothing after the parser recurses on an expression's
//! depth. Places are byte offsets in the program.

mod expression;
mod lexer;
mod literal;
mod parser;

pub(super) use lexer::is_name;
pub(super) use parser::parse;

use crate::types::Number;

pub(super) struct Statement<'a> {
    pub(super) at: usize,
    /// Leaves the value of an expression on the stack, and nothing for any other statement.
    pub(super) code: Vec<Instruction<'a>>,
}

impl Statement<'_> {
    pub(super) fn is_expression(&self) -> bool {
        self.code.last().is_some_and(|last| {
            !matches!(
                last.step,
                Step::Store(_) | Step::StoreItem | Step::StoreAttribute(_) | Step::Unpack(_)
            )
        })
    }
}

pub(super) struct Instruction<'a> {
    pub(super) at: usize,
    pub(super) step: Step<'a>,
}

pub(super) enum Step<'a> {
    Number(Number),
    Text(String),
    None,
    Ellipsis,
    /// By its dotted path.
    Module(String),
    Load(&'a str),
    /// Pops a value into a variable.
    Store(&'a str),
    /// Pops a key, its owner and the value.
    StoreItem,
    /// Pops the owner and the value.
    StoreAttribute(&'a str),
    /// Repeats this many values.
    Duplicate(usize),
    /// Moves the top value under this many others.
    Bury(usize),
    /// Pops this many keys, each with its value.
    Dict(usize),
    Tuple(usize),
    List(usize),
    /// Replaces a sequence by its items, with the first on top.
    Unpack(usize),
    /// Pops start, stop and step.
    Slice,
    Subscript,
    Attribute(&'a str),
    /// Pops the callee and one argument an entry: its keyword, if it has one, and its place.
    Call(Vec<(Option<&'a str>, usize)>),
    Unary(Unary),
    Binary(Binary),
    /// The operation of an augmented assignment.
    InPlace(Binary),
    /// If the truth of the top value is `when`, jumps to `end`; otherwise pops it.
    ShortCircuit {
        when: bool,
        end: usize,
    },
    /// A comparison that another follows. If it holds, leaves its right operand; otherwise leaves
    /// `False` and jumps to `end`.
    Link {
        comparison: Binary,
        end: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unary {
    Plus,
    Minus,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    MatrixProduct,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

/// Each operator's spelling, and its level of precedence.
const BINARY: [(Binary, &str, Level); 19] = [
    (Binary::Less, "<", Level::Comparison),
    (Binary::LessEqual, "<=", Level::Comparison),
    (Binary::Greater, ">", Level::Comparison),
    (Binary::GreaterEqual, ">=", Level::Comparison),
    (Binary::Equal, "==", Level::Comparison),
    (Binary::NotEqual, "!=", Level::Comparison),
    (Binary::Or, "|", Level::BitOr),
    (Binary::Xor, "^", Level::BitXor),
    (Binary::And, "&", Level::BitAnd),
    (Binary::ShiftLeft, "<<", Level::Shift),
    (Binary::ShiftRight, ">>", Level::Shift),
    (Binary::Add, "+", Level::Sum),
    (Binary::Subtract, "-", Level::Sum),
    (Binary::Multiply, "*", Level::Product),
    (Binary::Divide, "/", Level::Product),
    (Binary::FloorDivide, "//", Level::Product),
    (Binary::MatrixProduct, "@", Level::Product),
    (Binary::Remainder, "%", Level::Product),
    (Binary::Power, "**", Level::Power),
];

/// Python's precedence, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Start,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
}

impl Binary {
    fn spelled(symbol: &str) -> Option<(Self, Level)> {
        BINARY.iter().find(|entry| entry.1 == symbol).map(|&(operator, _, level)| (operator, level))
    }

    pub(super) fn symbol(self) -> &'static str {
        BINARY.iter().find(|entry| entry.0 == self).map_or("", |entry| entry.1)
    }
}
