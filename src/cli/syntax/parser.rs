//! Reads statements: imports, assignments and expressions.

use super::lexer::{self, Token};
use super::{Binary, Instruction, Statement, Step};
use crate::cli::failure::{Failure, Result};

/// How deep brackets and prefix operators may nest: Python's limit on brackets.
const MAX_NESTING: usize = 200;

pub(super) struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    next: usize,
    nesting: usize,
    pub(super) code: Vec<Instruction<'a>>,
}

pub(in crate::cli) fn parse(program: &str) -> Result<Vec<Statement<'_>>> {
    let tokens = lexer::tokens(program)?;
    let mut parser = Parser { tokens, next: 0, nesting: 0, code: Vec::new() };
    let mut statements = Vec::new();
    while *parser.peek() != Token::End {
        if parser.at_statement_end() {
            parser.advance();
            continue;
        }
        let at = parser.place();
        parser.statement()?;
        if !parser.at_statement_end() {
            return Err(parser.unexpected("an operator or the end of the statement"));
        }
        statements.push(Statement { at, code: std::mem::take(&mut parser.code) });
    }
    Ok(statements)
}

impl<'a> Parser<'a> {
    pub(super) fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next].0
    }

    /// The name of the keyword argument that starts here, if one does.
    pub(super) fn keyword(&self) -> Option<&'a str> {
        match self.tokens[self.next..] {
            [(Token::Name(name), _), (Token::Symbol("="), _), ..] => Some(name),
            _ => None,
        }
    }

    pub(super) fn place(&self) -> usize {
        self.tokens[self.next].1
    }

    pub(super) fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    pub(super) fn sees(&self, symbols: &[&str]) -> bool {
        matches!(self.peek(), Token::Symbol(symbol) if symbols.contains(symbol))
    }

    pub(super) fn eat(&mut self, symbol: &str) -> bool {
        let found = self.sees(&[symbol]);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = *self.peek() else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(name)
    }

    pub(super) fn at_statement_end(&self) -> bool {
        matches!(self.peek(), Token::Newline | Token::End | Token::Symbol(";"))
    }

    pub(super) fn emit(&mut self, at: usize, step: Step<'a>) {
        self.code.push(Instruction { at, step });
    }

    pub(super) fn error(&self, message: impl std::fmt::Display) -> Failure {
        Failure::new(message).at(self.place())
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Failure {
        let found = match self.peek() {
            Token::Symbol("if") => return self.error("there is no `if`; use where(test, a, b)"),
            Token::Symbol("for" | "while" | "def" | "lambda" | "class") => {
                return self.error("a program has no loops or definitions");
            }
            Token::Symbol(symbol @ ("in" | "is")) => {
                return self.error(format_args!("`{symbol}` is not supported"));
            }
            Token::Name(word) => format!("`{word}`"),
            Token::Symbol(symbol) => format!("`{symbol}`"),
            Token::Number(_) => "a number".into(),
            Token::Text(_) => "a string".into(),
            Token::Newline => "the end of the line".into(),
            Token::End => "the end of the program".into(),
        };
        self.error(format_args!("expected {wanted}, found {found}"))
    }

    /// Every cycle of calls in the parser passes through here.
    pub(super) fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.nesting > MAX_NESTING {
            return Err(self.error(format_args!("expressions nest at most {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let outcome = parse(self);
        self.nesting -= 1;
        outcome
    }

    fn statement(&mut self) -> Result<()> {
        if self.sees(&["import", "from"]) {
            return self.import();
        }
        self.expressions()?;
        if let Token::Symbol(symbol) = self.peek()
            && let Some((operator, _)) = symbol.strip_suffix('=').and_then(Binary::spelled)
        {
            return self.augmented(operator);
        }
        let mut targets = Vec::new();
        while self.eat("=") {
            targets.push(stores(std::mem::take(&mut self.code))?);
            self.expressions()?;
        }
        let mut targets = targets.into_iter().peekable();
        while let Some(target) = targets.next() {
            if targets.peek().is_some() {
                self.emit(self.place(), Step::Duplicate(1));
            }
            let offset = self.code.len();
            for mut instruction in target {
                if let Step::ShortCircuit { end, .. } | Step::Link { end, .. } =
                    &mut instruction.step
                {
                    *end += offset;
                }
                self.code.push(instruction);
            }
        }
        Ok(())
    }

    fn augmented(&mut self, operator: Binary) -> Result<()> {
        let at = self.place();
        let (store, operands) = match self.code[..] {
            [Instruction { step: Step::Load(name), .. }] => (Step::Store(name), 0),
            _ => part_store(&self.code).ok_or_else(|| not_assignable(at))?,
        };
        let load = self.code.split_off(self.code.len() - 1);
        self.emit(at, Step::Duplicate(operands));
        self.code.extend(load);
        self.advance();
        self.expressions()?;
        self.emit(at, Step::InPlace(operator));
        self.emit(at, Step::Bury(operands));
        self.emit(at, store);
        Ok(())
    }

    fn import(&mut self) -> Result<()> {
        let from = self.sees(&["from"]);
        self.advance();
        let (at, module) = (self.place(), self.name()?);
        let mut path = module.to_owned();
        while self.eat(".") {
            path = path + "." + self.name()?;
        }
        let step = || Step::Module(path.clone());
        if !from {
            self.emit(at, step());
            return self.bind_import(module);
        }
        self.expect("import")?;
        if self.eat("*") {
            if matches!(module, "scipy" | "xarray") {
                let cause = "some of its names are NumPy's too; import them one by one";
                return Err(Failure::new(cause).at(at));
            }
            // Every name is known already, so this only checks the module.
            self.emit(at, step());
            self.emit(at, Step::Store("*"));
            return Ok(());
        }
        loop {
            let (at, name) = (self.place(), self.name()?);
            self.emit(at, step());
            self.emit(at, Step::Attribute(name));
            self.bind_import(name)?;
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn bind_import(&mut self, name: &'a str) -> Result<()> {
        let name = if self.eat("as") { self.name()? } else { name };
        self.emit(self.place(), Step::Store(name));
        Ok(())
    }
}

fn not_assignable(at: usize) -> Failure {
    Failure::new("only a name, an array's elements or a table's column can be assigned to").at(at)
}

/// If `loads` end in a subscript or an attribute: the step that stores there, and its operands.
fn part_store<'a>(loads: &[Instruction<'a>]) -> Option<(Step<'a>, usize)> {
    let is_skipped = loads.iter().any(|load| {
        matches!(load.step, Step::ShortCircuit { end, .. } | Step::Link { end, .. } if end == loads.len())
    });
    match loads.last().filter(|_| !is_skipped)?.step {
        Step::Subscript => Some((Step::StoreItem, 2)),
        Step::Attribute(name) => Some((Step::StoreAttribute(name), 1)),
        _ => None,
    }
}

/// Turns the code that would load a target of an assignment into the code that stores to it.
fn stores(mut loads: Vec<Instruction<'_>>) -> Result<Vec<Instruction<'_>>> {
    if let (Some((store, _)), Some(last)) = (part_store(&loads), loads.last_mut()) {
        last.step = store;
        return Ok(loads);
    }
    if let Some(other) = loads
        .iter()
        .rfind(|load| !matches!(load.step, Step::Load(_) | Step::Tuple(_) | Step::List(_)))
    {
        return Err(not_assignable(other.at));
    }
    // Loads are postfix and stores are prefix: rebuild the tree, then walk it from the root.
    let mut items_of = vec![Vec::new(); loads.len()];
    let mut pending = Vec::new();
    for (position, load) in loads.iter().enumerate() {
        if let Step::Tuple(length) | Step::List(length) = load.step {
            items_of[position] = pending.split_off(pending.len() - length);
        }
        pending.push(position);
    }
    let mut stores = Vec::new();
    while let Some(position) = pending.pop() {
        let step = match loads[position].step {
            Step::Load(name) => Step::Store(name),
            _ => Step::Unpack(items_of[position].len()),
        };
        stores.push(Instruction { at: loads[position].at, step });
        pending.extend(items_of[position].iter().rev());
    }
    Ok(stores)
}
