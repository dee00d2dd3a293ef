//! Turns terms into typed nodes, operands before their users. Each family of functions adds its
//! rules to [`Binder`] in a file of its own.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Schema};
use foldhash::HashMap;

use super::step::{Kernel, Rule};
use crate::kernel::map_op::MapOp;
use crate::kernel::promotion::overflows;
use crate::kernel::rows::function::{ColumnClosure, Function, Literal};
use crate::kernel::rows::layout::{from_bytes, storage};
use crate::kernel::rows::term::{Term, TermOp, TermRef};
use crate::types::{
    DType, Error, ErrorKind, Number, Origin, Result, TypeName, Value, canonical, common_type,
    position,
};

/// A node's position.
pub(super) type Id = usize;

pub(super) struct Node {
    pub(super) data_type: DataType,
    pub(super) kind: Kind,
    pub(super) args: Vec<Id>,
    pub(super) origin: Origin,
}

pub(super) enum Kind {
    Input(usize),
    /// One element, and the literal that it came from while it is still weak.
    Constant(ArrayRef, Option<Literal>),
    /// An array kernel on what the operands store. It is null where any of them is.
    Fused(MapOp),
    Kernel(Kernel),
}

pub(super) struct Binder {
    nodes: Vec<Node>,
    /// That of the term being bound.
    pub(super) origin: Origin,
}

impl Binder {
    /// The nodes, and the one for each term.
    pub(super) fn bind(terms: &[TermRef], schema: &Schema) -> Result<(Vec<Node>, Vec<Id>)> {
        let mut binder = Self { nodes: Vec::new(), origin: Origin::here("select") };
        let root = Term::new(TermOp::Literal(Literal::Null), terms.to_vec(), binder.origin);
        let fields = schema.fields().iter().enumerate();
        let positions: HashMap<&str, usize> = fields.map(|(at, it)| (&**it.name(), at)).collect();
        let (mut ids, mut inputs) = (HashMap::default(), HashMap::default());
        for term in root.subterms() {
            binder.origin = term.origin;
            let args = Vec::from_iter(term.args.iter().map(|arg| ids[&Arc::as_ptr(arg)]));
            let id = match &term.op {
                TermOp::Column(name) => {
                    let at =
                        positions.get(&**name).map_or_else(|| position(schema, name), |&at| Ok(at));
                    at.map(|at| {
                        let data_type = schema.field(at).data_type().clone();
                        *inputs
                            .entry(at)
                            .or_insert_with(|| binder.push(Kind::Input(at), &[], data_type))
                    })
                }
                TermOp::Literal(literal) => binder.literal(literal),
                TermOp::Call(function) => binder.call(function, &args),
                TermOp::Aggregate(_) | TermOp::Window(_) => Err(Error::new(
                    ErrorKind::Value,
                    "it depends on other rows, so it cannot stand here",
                )),
            };
            ids.insert(Arc::as_ptr(term), id.map_err(|error| error.at(term.origin))?);
        }
        Ok((binder.nodes, terms.iter().map(|term| ids[&Arc::as_ptr(term)]).collect()))
    }

    fn call(&mut self, function: &Function, args: &[Id]) -> Result<Id> {
        match (function, args) {
            (Function::Unary(op), &[x]) => self.unary(*op, x),
            (Function::Binary(op), &[a, b]) => self.binary(*op, a, b),
            (Function::Compare(op), &[a, b]) => self.compare(*op, a, b),
            (Function::Difference, &[a, b]) => self.difference(a, b),
            (Function::Round(decimals), &[x]) => self.round(x, *decimals),
            (Function::IsNull, &[x]) => self.is_null(x),
            (Function::IsMissing, &[x]) => self.is_missing(x),
            (Function::Coalesce, [rest @ .., last]) => {
                rest.iter().try_rfold(*last, |fallback, &x| self.coalesce(x, fallback))
            }
            (Function::When, &[condition, yes, no]) => self.choose(condition, yes, no),
            (Function::IsIn(literals), &[x]) => self.is_in(x, literals),
            (Function::Cast(to), &[x]) => self.cast(x, to),
            (Function::TryCast(to), &[x]) => self.convert(x, to, false),
            (Function::Text(function), &[x]) => self.text(function, x),
            (Function::Time(function), &[x]) => self.time(function, x),
            (Function::Closure(closure), [_, ..]) => self.closure(closure, args),
            _ => {
                Err(Error::new(ErrorKind::Value, format!("it cannot take {} columns", args.len())))
            }
        }
    }

    pub(super) fn data_type(&self, id: Id) -> DataType {
        self.nodes[id].data_type.clone()
    }

    pub(super) fn as_constant(&self, id: Id) -> Option<&ArrayRef> {
        match &self.nodes[id].kind {
            Kind::Constant(constant, _) => Some(constant),
            _ => None,
        }
    }

    pub(super) fn weak(&self, id: Id) -> Option<Literal> {
        match &self.nodes[id].kind {
            Kind::Constant(_, literal) => literal.clone(),
            _ => None,
        }
    }

    /// The error for a function that is not defined on the types of `args`.
    pub(super) fn unsupported(&self, args: &[Id], advice: impl Display) -> Error {
        let types = args.iter().map(|&arg| TypeName(&self.nodes[arg].data_type).to_string());
        let types = Vec::from_iter(types).join(" and ");
        Error::new(ErrorKind::DType, format!("it does not take {types}; {advice}"))
    }

    fn push(&mut self, kind: Kind, args: &[Id], data_type: DataType) -> Id {
        self.nodes.push(Node { data_type, kind, args: args.to_vec(), origin: self.origin });
        self.nodes.len() - 1
    }

    pub(super) fn constant(&mut self, constant: ArrayRef) -> Id {
        let data_type = constant.data_type().clone();
        self.push(Kind::Constant(constant, None), &[], data_type)
    }

    pub(super) fn value(&mut self, value: Value) -> Result<Id> {
        Ok(self.constant(from_bytes(value.dtype(), value.bytes(), NullBuffer::new_valid(1))?))
    }

    pub(super) fn null(&mut self, data_type: &DataType) -> Id {
        self.constant(new_null_array(data_type, 1))
    }

    pub(super) fn literal(&mut self, literal: &Literal) -> Result<Id> {
        let id = match *literal {
            Literal::Null => self.null(&DataType::Null),
            Literal::Text(ref text) => self.constant(Arc::new(StringArray::from(vec![&**text]))),
            Literal::Number(Number::Complex(_)) => {
                return Err(Error::new(ErrorKind::DType, "a table has no complex numbers"));
            }
            Literal::Number(number) => self.value(Value::new(number, default_dtype(number)))?,
        };
        if let Kind::Constant(_, weak) = &mut self.nodes[id].kind {
            *weak = Some(literal.clone());
        }
        Ok(id)
    }

    /// An array kernel whose result is a number or a boolean.
    pub(super) fn fused(&mut self, op: MapOp, args: &[Id]) -> Result<Id> {
        let dtypes: Option<Vec<_>> = args.iter().map(|&it| storage(&self.data_type(it))).collect();
        match dtypes.and_then(|dtypes| op.output(&dtypes)) {
            Some(dtype) => Ok(self.push(Kind::Fused(op), args, dtype.into())),
            None => Err(self.unsupported(args, "cast first")),
        }
    }

    /// A loop over columns. On constants it runs at once.
    pub(super) fn kernel(
        &mut self,
        rule: Rule,
        args: &[Id],
        data_type: DataType,
        function: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Id> {
        self.add(Kernel { rule, function: Box::new(function) }, args, data_type)
    }

    fn add(&mut self, kernel: Kernel, args: &[Id], data_type: DataType) -> Result<Id> {
        let constants: Option<Vec<_>> =
            args.iter().map(|&it| self.as_constant(it).cloned()).collect();
        match constants.filter(|_| !matches!(kernel.rule, Rule::Closure)) {
            Some(constants) => Ok(self.constant(kernel.fold(&constants, self.origin)?)),
            None => Ok(self.push(Kind::Kernel(kernel), args, data_type)),
        }
    }

    fn closure(&mut self, closure: &ColumnClosure, args: &[Id]) -> Result<Id> {
        let ColumnClosure { input, output, function } = closure.clone();
        let mut args = args.to_vec();
        if let Some(input) = &input {
            for arg in &mut args {
                let x = self.without_decimal(*arg)?;
                if common_type(&self.data_type(x), input).as_ref() != Some(input) {
                    let advice =
                        format_args!("the closure takes {}, so cast first", TypeName(input));
                    return Err(self.unsupported(&[*arg], advice));
                }
                *arg = self.cast(x, input)?;
            }
        }
        self.kernel(Rule::Closure, &args, output.clone(), move |columns| {
            let result = catch_unwind(AssertUnwindSafe(|| function(columns)))
                .unwrap_or_else(|payload| Err(Error::panicked("the closure", &*payload)))?;
            let (given, rows) = (canonical(result.data_type()), columns[0].len());
            if given != output || result.len() != rows {
                let (given, output, len) = (TypeName(&given), TypeName(&output), result.len());
                let cause =
                    format!("the closure gave {len} rows of {given}, not {rows} of {output}");
                return Err(Error::new(ErrorKind::Value, cause));
            }
            Ok(arrow_cast::cast(&result, &output)?)
        })
    }
}

/// The dtype of a number that stands alone.
fn default_dtype(number: Number) -> DType {
    match number {
        Number::Bool(_) => DType::Bool,
        Number::Complex(_) => DType::C128,
        Number::Int(_) if !overflows(number, DType::I64) => DType::I64,
        Number::Int(_) if !overflows(number, DType::U64) => DType::U64,
        Number::Int(_) | Number::Float(_) => DType::F64,
    }
}
