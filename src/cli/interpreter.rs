//! Runs a program's code on a stack. Arrays and tables are only built here, and each is checked as it is
//! built, so that an error is blamed on its place in the program.

use foldhash::HashMap;

use super::failure::{Result, fail};
use super::session::Session;
use super::syntax::{Statement, Step};
use super::table::subscripts;
use super::value::{Brackets, Value};
use super::{call, names, operators};

pub(super) struct Interpreter<'a> {
    session: &'a Session,
    variables: HashMap<&'a str, Value>,
    /// The parser emits only code that pops what it has pushed.
    stack: Vec<Value>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self { session, variables: HashMap::default(), stack: Vec::new() }
    }

    pub(super) fn define(&mut self, name: &'a str, value: Value) {
        self.variables.insert(name, value);
    }

    /// Gives the value of an expression, and `None` for any other statement.
    pub(super) fn run(&mut self, statement: &Statement<'a>) -> Result<Value> {
        let mut next = 0;
        while let Some(instruction) = statement.code.get(next) {
            let jump =
                self.step(&instruction.step).map_err(|failure| failure.at(instruction.at))?;
            next = jump.unwrap_or(next + 1);
        }
        Ok(self.pop())
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or(Value::None)
    }

    fn pop_many(&mut self, count: usize) -> Vec<Value> {
        self.stack.split_off(self.stack.len() - count)
    }

    fn pop_pair(&mut self) -> (Value, Value) {
        let second = self.pop();
        (self.pop(), second)
    }

    /// Gives the position to jump to, if any.
    fn step(&mut self, step: &Step<'a>) -> Result<Option<usize>> {
        let (session, mut jump) = (self.session, None);
        let value = match *step {
            Step::Number(number) => Value::Number(number),
            Step::Text(ref text) => Value::Text(text.as_str().into()),
            Step::None => Value::None,
            Step::Ellipsis => Value::Ellipsis,
            Step::Module(ref path) => names::module(path)?,
            Step::Load(name) => self.load(name)?,
            Step::Store(name) => {
                let value = self.pop();
                self.define(name, value);
                return Ok(None);
            }
            Step::StoreItem => {
                let (owner, key) = self.pop_pair();
                let (value, variables) = (self.pop(), self.variables.values_mut());
                match &owner {
                    Value::Array(array) => {
                        super::subscripts::store(array, &key, &value, variables, session)?
                    }
                    _ => subscripts::store(&owner, &key, &value, session)?,
                }
                return Ok(None);
            }
            Step::StoreAttribute(name) => {
                let (value, owner) = self.pop_pair();
                return subscripts::store_attribute(&owner, name, &value, session).map(|()| None);
            }
            Step::Duplicate(count) => {
                self.stack.extend_from_within(self.stack.len() - count..);
                return Ok(None);
            }
            Step::Bury(depth) => {
                let start = self.stack.len() - depth - 1;
                self.stack[start..].rotate_right(1);
                return Ok(None);
            }
            Step::Dict(entries) => Value::dict(self.pop_many(2 * entries))?,
            Step::Tuple(length) => Value::sequence(Brackets::Tuple, self.pop_many(length))?,
            Step::List(length) => Value::sequence(Brackets::List, self.pop_many(length))?,
            Step::Unpack(length) => {
                let items = operators::unpack(&self.pop(), length, session)?;
                self.stack.extend(items.into_iter().rev());
                return Ok(None);
            }
            Step::Slice => operators::slice(&self.pop_many(3), session)?,
            Step::Subscript => {
                let (value, key) = self.pop_pair();
                operators::subscript(&value, &key, session)?
            }
            Step::Attribute(name) => names::attribute(&self.pop(), name, session)?,
            Step::Call(ref keywords) => {
                let values = self.pop_many(keywords.len());
                let arguments = keywords.iter().zip(values);
                let arguments =
                    arguments.map(|(&(keyword, at), value)| call::Argument { keyword, at, value });
                call::call(&self.pop(), arguments.collect(), session)?
            }
            Step::Unary(operator) => operators::unary(operator, &self.pop(), session)?,
            Step::Binary(operator) => {
                let (a, b) = self.pop_pair();
                operators::binary(operator, &a, &b, session)?
            }
            Step::InPlace(operator) => {
                let (target, operand) = self.pop_pair();
                operators::in_place(operator, &target, &operand, session)?
            }
            Step::ShortCircuit { when, end } => {
                let value = self.pop();
                if operators::truth(&value)? != when {
                    return Ok(None);
                }
                jump = Some(end);
                value
            }
            Step::Link { comparison, end } => {
                let (a, b) = self.pop_pair();
                let outcome = operators::binary(comparison, &a, &b, session)?;
                jump = (!operators::truth(&outcome)?).then_some(end);
                if jump.is_some() { outcome } else { b }
            }
        };
        match &value {
            Value::Array(array) if !array.lazy.is_pending() => drop(array.lazy.shape()?),
            Value::Frame(frame) if !matches!(step, Step::Load(_)) => {
                drop(frame.borrow().lazy().schema()?)
            }
            _ => {}
        }
        self.stack.push(value);
        Ok(jump)
    }

    fn load(&self, name: &str) -> Result<Value> {
        match self.variables.get(name) {
            Some(value) if value.is_stale() => fail(format_args!(
                "`{name}` shares memory with an array that was later changed in place; \
                 write x = x + y rather than x += y, or copy() it first"
            )),
            Some(value) => Ok(value.clone()),
            None => names::global(name, self.variables.keys().copied()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::syntax::parse;
    use crate::compute::Runtime;

    /// These programs are longer than Linux lets an argument be, so the binary cannot test them.
    #[test]
    fn long_programs_do_not_recurse() {
        let session = Session::new(Runtime::builder().threads(1).build().unwrap(), true);
        let chain = format!("x = ones(3); x{}", " + 1".repeat(100_000));
        let statements = format!("x = ones(3)\n{}x", "x = x * x\n".repeat(100_000));
        let methods = format!("ones(3){}", ".T[::-1]".repeat(50_000));
        for program in [chain, statements, methods] {
            let mut interpreter = Interpreter::new(&session);
            let statements = parse(&program).unwrap();
            let run = |_, statement| interpreter.run(statement).unwrap();
            let last = statements.iter().fold(Value::None, run);
            assert_eq!(last.to_array(None).unwrap().shape().unwrap(), [3]);
        }
    }
}
