//! What a user can say about a CSV file.

use arrow_schema::DataType;
use chrono::format::StrftimeItems;

use crate::types::{Error, ErrorKind, Result};

/// How to read CSV. Whatever is not set is inferred from the start of each file.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("prices.csv");
/// std::fs::write(&path, b"item;price\ncaf\xe9;2,5\n").unwrap();
///
/// let options = CsvOptions::new().separator(';').decimal(',').encoding("latin1");
/// let prices = LazyFrame::read_csv_with(&path, &options)?.compute()?;
/// assert_eq!(prices.texts("item")?[0].as_deref(), Some("café"));
/// assert_eq!(prices.values::<f64>("price")?, [Some(2.5)]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvOptions {
    pub(super) separator: Option<char>,
    pub(super) quote: Option<char>,
    pub(super) comment: Option<char>,
    pub(super) header: Option<bool>,
    pub(super) names: Option<Vec<String>>,
    pub(super) types: Vec<(String, DataType)>,
    pub(super) other_types: Option<DataType>,
    pub(super) encoding: Option<String>,
    pub(super) decimal: Option<char>,
    pub(super) thousands: Option<char>,
    pub(super) skip_rows: Option<usize>,
    pub(super) null_values: Vec<String>,
    pub(super) date_format: Option<String>,
    pub(super) day_first: Option<bool>,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl CsvOptions {
    /// UTF-8, with `"` as the quote, and all else inferred.
    pub fn new() -> Self {
        Self {
            separator: None,
            quote: Some('"'),
            comment: None,
            header: None,
            names: None,
            types: Vec::new(),
            other_types: None,
            encoding: None,
            decimal: None,
            thousands: None,
            skip_rows: None,
            null_values: Vec::new(),
            date_format: None,
            day_first: None,
        }
    }

    /// The ASCII character between fields. Otherwise it is one of `,`, tab, `;` and `|`.
    pub fn separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// The ASCII character around fields that hold separators. With `None`, quotes are plain text.
    pub fn quote(self, quote: impl Into<Option<char>>) -> Self {
        Self { quote: quote.into(), ..self }
    }

    /// Outside quotes, this ASCII character begins a comment, which goes on to the end of the line.
    pub fn comment(self, comment: char) -> Self {
        Self { comment: Some(comment), ..self }
    }

    /// Whether the first row holds names. Columns with none are called `0`, `1` and so on.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Names every column. The first row is then data, unless [`header`](Self::header) is true.
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Fixes the type of a column. A value that does not fit is then an error.
    pub fn dtype(mut self, column: impl Into<String>, dtype: impl Into<DataType>) -> Self {
        self.types.push((column.into(), dtype.into()));
        self
    }

    /// Fixes the type of every column that [`dtype`](Self::dtype) does not name.
    pub fn default_dtype(self, dtype: impl Into<DataType>) -> Self {
        Self { other_types: Some(dtype.into()), ..self }
    }

    /// A label of the WHATWG Encoding Standard, such as `latin1`. A byte order mark overrides it.
    pub fn encoding(self, label: impl Into<String>) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// The ASCII character before the fraction of a number.
    pub fn decimal(self, decimal: char) -> Self {
        Self { decimal: Some(decimal), ..self }
    }

    /// The character between groups of digits.
    pub fn thousands(self, thousands: char) -> Self {
        Self { thousands: Some(thousands), ..self }
    }

    /// How many lines come before the table.
    pub fn skip_rows(self, lines: usize) -> Self {
        Self { skip_rows: Some(lines), ..self }
    }

    /// More spellings of null. Unlike `NA`, they hold in text columns too. `-999` also stands for
    /// `-999.0` and `-9.99e2`.
    pub fn null_values(self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { null_values: values.into_iter().map(Into::into).collect(), ..self }
    }

    /// One more spelling of dates or times, in the notation of `strftime`.
    pub fn date_format(self, format: impl Into<String>) -> Self {
        Self { date_format: Some(format.into()), ..self }
    }

    /// Whether `01/02/2024` is the first of February.
    pub fn day_first(self, day_first: bool) -> Self {
        Self { day_first: Some(day_first), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let refuse = |cause: String| Err(Error::new(ErrorKind::Value, cause));
        let marks =
            [("separator", self.separator), ("quote", self.quote), ("comment", self.comment)];
        for (name, mark) in marks.into_iter().chain([("decimal", self.decimal)]) {
            let is_fit = |it: char| it.is_ascii() && !matches!(it, '\0' | '\n' | '\r' | '0'..='9');
            if let Some(mark) = mark.filter(|&it| !is_fit(it) || it == ' ' && name != "separator") {
                return refuse(format!("the option `{name}` cannot be {mark:?}"));
            }
        }
        let [separator, quote, comment] = marks;
        let numbers = (("decimal", self.decimal), ("thousands", self.thousands));
        for (a, b) in [(separator, quote), (separator, comment), (quote, comment), numbers] {
            if a.1.is_some() && a.1 == b.1 {
                return refuse(format!("the options `{}` and `{}` must differ", a.0, b.0));
            }
        }
        match &self.date_format {
            Some(format) if StrftimeItems::new(format).parse().is_err() => {
                refuse(format!("the option `date_format` cannot be {format:?}"))
            }
            _ => Ok(()),
        }
    }
}
