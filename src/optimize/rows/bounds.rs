//! Whether a test of one column can hold for any row within some bounds, and for which rows it does.
//!
//! It asks the evaluator about the bounds themselves, so that it cannot disagree with the filter.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Schema};

use crate::io::rows::{Bounds, Condition};
use crate::kernel::map_op::{Binary, Compare, Unary};
use crate::kernel::rows::evaluator::{Evaluator, Meter};
use crate::kernel::rows::function::{Function, Literal};
use crate::kernel::rows::term::{Term, TermOp, TermRef};
use crate::types::pile::plain_type;
use crate::types::{Batch, field, plain};

/// A longer `is_in` is not worth trying value by value.
const MOST_CHOICES: usize = 64;

/// Bounds the walk of a term whose operands are shared.
const MOST_DEPTH: usize = 8;

/// Bounds the text that a test may make.
const MOST_BYTES: usize = 1 << 20;

/// `schema` is the reader's.
pub(super) fn condition(column: String, term: TermRef, schema: &Schema) -> Condition {
    let name = column.clone();
    let bound = schema
        .field_with_name(&column)
        .ok()
        .and_then(|it| Some((bind(&term, &column, it.data_type())?, it.data_type().clone())));
    let test = Arc::new(move |values: &ArrayRef| {
        passing(&bound.as_ref().filter(|it| it.1 == *plain_type(values))?.0, values)
    });
    Condition { column, may_hold: Arc::new(move |bounds| may_hold(&term, &name, bounds, 0)), test }
}

fn may_hold(term: &TermRef, column: &str, bounds: &Bounds, depth: usize) -> bool {
    let TermOp::Call(function) = &term.op else { return true };
    let inner = |term| depth == MOST_DEPTH || may_hold(term, column, bounds, depth + 1);
    let is_null_test = |term: &Term| {
        matches!(term.op, TermOp::Call(Function::IsNull)) && term.args[0].as_column().is_some()
    };
    let at_either =
        |term: &TermRef| bounds.range.as_ref().is_none_or(|it| holds_for_any(term, column, it));
    let compare = |op, a: &TermRef, b: &TermRef| {
        at_either(&Term::new(
            TermOp::Call(Function::Compare(op)),
            vec![a.clone(), b.clone()],
            term.origin,
        ))
    };
    let spans = |a: &TermRef, b: &TermRef| compare(Compare::Le, a, b) && compare(Compare::Le, b, a);
    let is_leaf = |arg: &TermRef| matches!(arg.op, TermOp::Column(_) | TermOp::Literal(_));
    let is_monotonic = term.args.iter().all(is_leaf)
        && term.args.iter().filter_map(|it| it.as_column()).count() == 1;
    match function {
        Function::Binary(Binary::And) => term.args.iter().all(inner),
        Function::Binary(Binary::Or) => term.args.iter().any(inner),
        Function::IsNull if is_null_test(term) => bounds.may_have_nulls,
        Function::Unary(Unary::Not) if is_null_test(&term.args[0]) => bounds.may_have_values,
        Function::Compare(Compare::Lt | Compare::Le) if is_monotonic => {
            bounds.may_have_values && at_either(term)
        }
        Function::Compare(Compare::Eq) if is_monotonic => {
            bounds.may_have_values && spans(&term.args[0], &term.args[1])
        }
        Function::IsIn(choices) if is_monotonic && choices.len() <= MOST_CHOICES => {
            choices.iter().any(|choice| match choice {
                Literal::Null => true,
                Literal::Number(number) if number.to_f64().is_nan() => true,
                _ => spans(
                    &term.args[0],
                    &Term::new(TermOp::Literal(choice.clone()), Vec::new(), term.origin),
                ),
            })
        }
        _ => !is_constant(bounds) || at_either(term),
    }
}

/// Floats never are: bounds say nothing of NaN, or of the sign of zero.
fn is_constant(bounds: &Bounds) -> bool {
    let is_single = |range: &ArrayRef| {
        !range.data_type().is_floating()
            && range.slice(0, 1).to_data() == range.slice(1, 1).to_data()
    };
    !bounds.may_have_nulls && bounds.range.as_ref().is_some_and(is_single)
}

/// True too where that cannot be told.
fn holds_for_any(term: &TermRef, column: &str, values: &ArrayRef) -> bool {
    let passes = bind(term, column, values.data_type()).and_then(|it| passing(&it, values));
    values.null_count() > 0 || passes.is_none_or(|it| it.count_set_bits() > 0)
}

fn bind(term: &TermRef, column: &str, data_type: &DataType) -> Option<Evaluator> {
    let schema = Schema::new([field(column, data_type.clone())]);
    Evaluator::new(std::slice::from_ref(term), &schema).ok()
}

/// The rows of `values` for which a test is true, unless it fails.
fn passing(test: &Evaluator, values: &ArrayRef) -> Option<BooleanBuffer> {
    let batch = Batch::new(vec![values.clone()], values.len());
    let truths = plain(&test.evaluate(&batch, &mut Meter::new(MOST_BYTES)).ok()?[0]).ok()?;
    let truths = truths.as_boolean_opt()?;
    Some(truths.nulls().map_or_else(|| truths.values().clone(), |it| it.inner() & truths.values()))
}
