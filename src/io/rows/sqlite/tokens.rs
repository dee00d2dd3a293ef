//! Enough of SQL's spelling to tell whether a query works on the rows of one table, one at a time.

/// Words that make a row of the result depend on other rows, or that need the table itself.
const NOT_ROW_WISE: &str = "distinct except group having intersect join limit order over union values \
    window with indexed rowid oid _rowid_";

pub(in crate::io::rows) fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// Each word, quoted text or sign with its offset. Comments and spaces are left out.
fn tokens(sql: &str) -> Vec<(usize, &str)> {
    let is_word =
        |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '$') || !it.is_ascii();
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = sql[at..].chars().next() {
        let rest = &sql[at..];
        let through = |from: usize, end: &str| {
            rest[from..].find(end).map_or(rest.len(), |it| from + it + end.len())
        };
        let (len, is_token) = match first {
            '-' if rest.starts_with("--") => (through(2, "\n"), false),
            '/' if rest.starts_with("/*") => (through(2, "*/"), false),
            '[' => (through(1, "]"), true),
            '\'' | '"' | '`' => {
                let mut len = through(1, &rest[..1]);
                while rest[len..].starts_with(first) {
                    len = through(len + 1, &rest[..1]);
                }
                (len, true)
            }
            _ if is_word(first) => (rest.find(|it| !is_word(it)).unwrap_or(rest.len()), true),
            _ => (1, !first.is_ascii_whitespace()),
        };
        tokens.extend(is_token.then_some((at, &rest[..len])));
        at += len;
    }
    tokens
}

fn unquoted(token: &str) -> String {
    let inner = token.get(1..token.len() - 1).unwrap_or("");
    match token.get(..1) {
        Some("[") => inner.into(),
        Some(quote @ ("'" | "\"" | "`")) => inner.replace(&quote.repeat(2), quote),
        _ => token.into(),
    }
}

/// `sql` without the semicolons and comments at its end.
pub(super) fn trimmed(sql: &str) -> &str {
    &sql[..tokens(sql)
        .iter()
        .rfind(|token| token.1 != ";")
        .map_or(0, |(at, token)| at + token.len())]
}

/// The query in a `CREATE VIEW` statement.
pub(super) fn view_query(definition: &str) -> Option<&str> {
    let (at, word) =
        tokens(definition).into_iter().find(|token| token.1.eq_ignore_ascii_case("as"))?;
    Some(trimmed(&definition[at + word.len()..]))
}

/// The table of `SELECT ... FROM table [[AS] alias] [WHERE ...]`, if the query has that form and no
/// other query within it. It may still call aggregate functions.
pub(super) fn only_table(query: &str) -> Option<String> {
    let tokens = Vec::from_iter(tokens(query).into_iter().map(|token| token.1));
    let is = |token: &str, word: &str| token.eq_ignore_ascii_case(word);
    let count = |word| tokens.iter().filter(|token| is(token, word)).count();
    let is_banned = |token: &&str| {
        !token.starts_with('\'') && NOT_ROW_WISE.split(' ').any(|word| is(&unquoted(token), word))
    };
    // `x IN name` reads a table.
    let reads_another = tokens.array_windows().any(|[a, b]| is(a, "in") && *b != "(");
    if count("select") != 1 || count("from") != 1 || reads_another || tokens.iter().any(is_banned) {
        return None;
    }
    let clause = tokens.split(|token| is(token, "from")).nth(1)?;
    match clause.split(|token| is(token, "where")).next()? {
        [table] | [table, _] => Some(unquoted(table)),
        [table, word, _] if is(word, "as") => Some(unquoted(table)),
        _ => None,
    }
}

/// Whether `sql` is one statement that begins as a query does.
pub(super) fn is_query(sql: &str) -> bool {
    let tokens = tokens(sql);
    let begins = |word| tokens.first().is_some_and(|token| token.1.eq_ignore_ascii_case(word));
    ["select", "with", "values"].into_iter().any(begins)
        && tokens.iter().all(|token| token.1 != ";")
}
