//! A term in one short line, for plans.

use std::fmt::{self, Write};

use super::{Term, TermOp};
use crate::kernel::map_op::{Binary, Compare};
use crate::kernel::rows::function::{Function, Literal};
use crate::types::TypeName;

/// Operands below this many levels show as `...`.
const MAX_DEPTH: usize = 6;
/// The characters after which the line is cut.
const MAX_CHARS: usize = 100;

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        self.spell(&mut line, 0)?;
        if let Some((cut, _)) = line.char_indices().nth(MAX_CHARS) {
            line.replace_range(cut.., "...");
        }
        f.pad(&line)
    }
}

impl Term {
    fn spell(&self, line: &mut String, depth: usize) -> fmt::Result {
        match &self.op {
            TermOp::Column(name) => return line.write_str(name),
            TermOp::Literal(Literal::Null) => return line.write_str("null"),
            TermOp::Literal(Literal::Number(number)) => return write!(line, "{number}"),
            TermOp::Literal(Literal::Text(text)) => return write!(line, "{text:?}"),
            _ if depth == MAX_DEPTH || line.chars().count() > MAX_CHARS => {
                return line.write_str("...");
            }
            _ => {}
        }
        let symbol = self.symbol();
        let is_bare = symbol.is_some() && depth == 0;
        if !is_bare {
            write!(line, "{}(", symbol.map_or(self.origin.operation, |_| ""))?;
        }
        for (index, arg) in self.args.iter().take(MAX_CHARS).enumerate() {
            line.write_str(if index == 0 { "" } else { symbol.unwrap_or(", ") })?;
            arg.spell(line, depth + 1)?;
        }
        if let TermOp::Call(Function::Cast(to) | Function::TryCast(to)) = &self.op {
            write!(line, ", {}", TypeName(to))?;
        }
        line.write_str(if is_bare { "" } else { ")" })
    }

    fn symbol(&self) -> Option<&'static str> {
        let TermOp::Call(function) = &self.op else { return None };
        Some(match function {
            Function::Binary(Binary::Add) => " + ",
            Function::Binary(Binary::Sub) => " - ",
            Function::Binary(Binary::Mul) => " * ",
            Function::Binary(Binary::Div) => " / ",
            Function::Binary(Binary::FloorMod) => " % ",
            Function::Binary(Binary::And) => " & ",
            Function::Binary(Binary::Or) => " | ",
            Function::Binary(Binary::Xor) => " ^ ",
            Function::Compare(Compare::Eq) => " == ",
            Function::Compare(Compare::Ne) => " != ",
            Function::Compare(Compare::Lt) => " < ",
            Function::Compare(Compare::Le) => " <= ",
            _ => return None,
        })
    }
}
