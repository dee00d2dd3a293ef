//! Reads expressions by precedence climbing. A run of operators of one level is a loop, so only
//! brackets, prefix operators and `**` nest.

use super::lexer::Token;
use super::parser::Parser;
use super::{Binary, Level, Step, Unary};
use crate::cli::failure::Result;
use crate::types::Number;

impl Parser<'_> {
    /// An expression, or a tuple without brackets.
    pub(super) fn expressions(&mut self) -> Result<()> {
        self.one_or_tuple(Self::expression)
    }

    fn expression(&mut self) -> Result<()> {
        self.nested(|parser| parser.tighter_than(Level::Start))
    }

    fn one_or_tuple(&mut self, item: fn(&mut Self) -> Result<()>) -> Result<()> {
        let at = self.place();
        item(self)?;
        if self.eat(",") {
            let others = self.items(item)?;
            self.emit(at, Step::Tuple(1 + others));
        }
        Ok(())
    }

    /// Counts items that are split, and perhaps followed, by commas.
    fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        let mut count = 0;
        while !self.at_statement_end() && !self.sees(&[")", "]", "}", "="]) {
            item(self)?;
            count += 1;
            if !self.eat(",") {
                break;
            }
        }
        Ok(count)
    }

    /// An operand, and every operator after it that binds more tightly than `floor`.
    fn tighter_than(&mut self, floor: Level) -> Result<()> {
        self.prefixed(floor)?;
        while let Token::Symbol(symbol) = *self.peek() {
            let at = self.place();
            match (symbol, Binary::spelled(symbol)) {
                ("or", _) if Level::Or > floor => self.short_circuit(true, Level::Or)?,
                ("and", _) if Level::And > floor => self.short_circuit(false, Level::And)?,
                (_, Some((_, Level::Comparison))) if Level::Comparison > floor => {
                    self.comparisons()?;
                }
                (_, Some((operator, level))) if level > floor => {
                    self.advance();
                    match level {
                        Level::Power => self.nested(|parser| parser.tighter_than(Level::Sign))?,
                        _ => self.tighter_than(level)?,
                    }
                    self.emit(at, Step::Binary(operator));
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn short_circuit(&mut self, when: bool, level: Level) -> Result<()> {
        let jump = self.code.len();
        self.emit(self.place(), Step::ShortCircuit { when, end: 0 });
        self.advance();
        self.tighter_than(level)?;
        self.land(jump);
        Ok(())
    }

    fn comparisons(&mut self) -> Result<()> {
        let comparison_here = |parser: &Self| match parser.peek() {
            Token::Symbol(symbol) => Binary::spelled(symbol).filter(|it| it.1 == Level::Comparison),
            _ => None,
        };
        let mut jumps = Vec::new();
        while let Some((comparison, level)) = comparison_here(self) {
            let at = self.place();
            self.advance();
            self.tighter_than(level)?;
            if comparison_here(self).is_some() {
                jumps.push(self.code.len());
                self.emit(at, Step::Link { comparison, end: 0 });
            } else {
                self.emit(at, Step::Binary(comparison));
            }
        }
        jumps.into_iter().for_each(|jump| self.land(jump));
        Ok(())
    }

    /// Points the instruction at `jump` to the next one emitted.
    fn land(&mut self, jump: usize) {
        let here = self.code.len();
        if let Step::ShortCircuit { end, .. } | Step::Link { end, .. } = &mut self.code[jump].step {
            *end = here;
        }
    }

    fn prefixed(&mut self, floor: Level) -> Result<()> {
        let (operator, level) = match self.peek() {
            Token::Symbol("+") => (Unary::Plus, Level::Sign),
            Token::Symbol("-") => (Unary::Minus, Level::Sign),
            Token::Symbol("~") => (Unary::Invert, Level::Sign),
            Token::Symbol("not") if floor <= Level::Not => (Unary::Not, Level::Not),
            _ => return self.primary(),
        };
        let at = self.place();
        self.advance();
        self.nested(|parser| parser.tighter_than(level))?;
        self.emit(at, Step::Unary(operator));
        Ok(())
    }

    /// An atom with its attributes, calls and subscripts.
    fn primary(&mut self) -> Result<()> {
        // A call is blamed on the name before it.
        let mut callee = self.place();
        self.atom()?;
        loop {
            let at = self.place();
            if self.eat(".") {
                callee = self.place();
                let name = self.name()?;
                self.emit(callee, Step::Attribute(name));
            } else if self.eat("(") {
                self.call(callee)?;
            } else if self.eat("[") {
                self.one_or_tuple(Self::subscript)?;
                self.expect("]")?;
                self.emit(at, Step::Subscript);
            } else {
                return Ok(());
            }
        }
    }

    fn call(&mut self, at: usize) -> Result<()> {
        let mut arguments = Vec::new();
        self.items(|parser| {
            let keyword = parser.keyword();
            if keyword.is_none() && matches!(arguments.last(), Some((Some(_), _))) {
                return Err(parser.error("a positional argument follows a keyword argument"));
            }
            arguments.push((keyword, parser.place()));
            if keyword.is_some() {
                parser.advance();
                parser.advance();
            }
            parser.expression()
        })?;
        self.expect(")")?;
        self.emit(at, Step::Call(arguments));
        Ok(())
    }

    /// An expression or a slice.
    fn subscript(&mut self) -> Result<()> {
        let at = self.place();
        if self.sees(&[":"]) {
            self.emit(at, Step::None);
        } else {
            self.expression()?;
        }
        if self.sees(&[":"]) {
            for _stop_and_step in 0..2 {
                if self.eat(":") && !self.sees(&[":", ",", "]"]) {
                    self.expression()?;
                } else {
                    self.emit(at, Step::None);
                }
            }
            self.emit(at, Step::Slice);
        }
        Ok(())
    }

    fn atom(&mut self) -> Result<()> {
        let at = self.place();
        let step = match *self.peek() {
            Token::Name(name) => Step::Load(name),
            Token::Number(number) => Step::Number(number),
            Token::Symbol("True") => Step::Number(Number::Bool(true)),
            Token::Symbol("False") => Step::Number(Number::Bool(false)),
            Token::Symbol("None") => Step::None,
            Token::Symbol("...") => Step::Ellipsis,
            Token::Text(_) => {
                let mut joined = String::new();
                while let Token::Text(part) = self.peek() {
                    joined += part;
                    self.advance();
                }
                self.emit(at, Step::Text(joined));
                return Ok(());
            }
            Token::Symbol("(") => {
                self.advance();
                if self.sees(&[")"]) {
                    self.emit(at, Step::Tuple(0));
                } else {
                    self.expressions()?;
                }
                return self.expect(")");
            }
            Token::Symbol("[") => {
                self.advance();
                let length = self.items(Self::expression)?;
                self.emit(at, Step::List(length));
                return self.expect("]");
            }
            Token::Symbol("{") => {
                self.advance();
                let entries = self.items(|parser| {
                    parser.expression()?;
                    parser.expect(":")?;
                    parser.expression()
                })?;
                self.emit(at, Step::Dict(entries));
                return self.expect("}");
            }
            _ => return Err(self.unexpected("a value")),
        };
        self.advance();
        self.emit(at, step);
        Ok(())
    }
}
