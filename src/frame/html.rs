//! Tables as HTML.

use super::{LazyFrame, Table};
use crate::picture::html;
use crate::picture::text::counted;
use crate::types::TypeName;

const MOST_COLUMNS: usize = 100;

impl LazyFrame {
    /// A fragment of HTML that shows the names and types of the columns. It computes no rows.
    pub fn html(&self) -> String {
        let schema = match self.schema() {
            Ok(schema) => schema,
            Err(error) => return html::view("LazyFrame", &format!("error: {error}"), &[]),
        };
        let fields = schema.fields();
        let rows =
            fields.iter().map(|it| [it.name().clone(), TypeName(it.data_type()).to_string()]);
        let more = (fields.len() > MOST_COLUMNS).then(|| ["...".into(), "...".into()]);
        let columns = html::listing(["Column", "Type"], rows.take(MOST_COLUMNS).chain(more));
        html::view("LazyFrame", &counted(fields.len(), "column"), &[columns])
    }

    /// Shows [`html`](Self::html) in an evcxr notebook.
    pub fn evcxr_display(&self) {
        html::show_in_notebook(&self.html());
    }
}

impl Table {
    /// A fragment of HTML with the rows and columns that printing shows.
    pub fn html(&self) -> String {
        let (rows, columns) = (self.height(), self.schema.fields().len());
        let note = format!("{} × {}", counted(rows, "row"), counted(columns, "column"));
        html::view("Table", &note, &[html::table(&self.shown_columns(false), 2)])
    }

    /// Shows [`html`](Self::html) in an evcxr notebook.
    pub fn evcxr_display(&self) {
        html::show_in_notebook(&self.html());
    }
}
