//! Splits a program into Python's tokens. There are no blocks, so indentation means nothing.

use super::literal;
use crate::cli::failure::{Failure, Result, fail};
use crate::types::Number;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// An operator, a bracket or a keyword.
    Symbol(&'static str),
    Number(Number),
    Text(String),
    Newline,
    End,
}

/// Longest first.
const SYMBOLS: [&str; 45] = [
    "**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=",
    "*=", "/=", "%=", "&=", "|=", "^=", "@=", "+", "-", "*", "/", "%", "&", "|", "^", "~", "<",
    ">", "=", "@", "(", ")", "[", "]", "{", "}", ",", ":", ";", ".",
];

const KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

pub(super) fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether a program can use `text` as a variable.
pub(in crate::cli) fn is_name(text: &str) -> bool {
    matches!(token(text), Ok((Token::Name(name), _)) if name == text)
}

/// The tokens and their places. The last is `End`.
pub(super) fn tokens(program: &str) -> Result<Vec<(Token<'_>, usize)>> {
    let mut tokens = Vec::new();
    let mut open_brackets = Vec::new();
    let mut rest = skip_blanks(program);
    while !rest.is_empty() {
        let at = program.len() - rest.len();
        let (token, length) = token(rest).map_err(|failure| failure.at(at))?;
        rest = skip_blanks(&rest[length..]);
        match token {
            Token::Newline if !open_brackets.is_empty() => continue,
            Token::Symbol(bracket @ ("(" | "[" | "{")) => open_brackets.push((bracket, at)),
            Token::Symbol(")" | "]" | "}") => drop(open_brackets.pop()),
            _ => {}
        }
        tokens.push((token, at));
    }
    if let Some((bracket, at)) = open_brackets.pop() {
        return Err(Failure::new(format_args!("`{bracket}` is never closed")).at(at));
    }
    tokens.push((Token::End, program.len()));
    Ok(tokens)
}

/// Skips spaces, comments and escaped ends of lines.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\x0c']);
        if text.starts_with('#') {
            return text.trim_start_matches(|c| c != '\n' && c != '\r');
        }
        match text.strip_prefix("\\\n").or_else(|| text.strip_prefix("\\\r\n")) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// The first token of `text`, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize)> {
    if let [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] = text.as_bytes() {
        return literal::number(text).map(|(number, length)| (Token::Number(number), length));
    }
    let (word, rest) = text.split_at(text.find(|c| !continues_name(c)).unwrap_or(text.len()));
    if rest.starts_with(['"', '\'']) && !KEYWORDS.contains(&word) {
        let (string, length) = literal::string(word, rest)?;
        return Ok((Token::Text(string), word.len() + length));
    }
    if !word.is_empty() {
        let keyword = KEYWORDS.into_iter().find(|&keyword| keyword == word);
        return Ok((keyword.map_or(Token::Name(word), Token::Symbol), word.len()));
    }
    match (SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)), text.chars().next()) {
        (Some(symbol), _) => Ok((Token::Symbol(symbol), symbol.len())),
        (None, Some('\n' | '\r')) => Ok((Token::Newline, 1)),
        (None, Some(other)) => fail(format_args!("unexpected character {other:?}")),
        (None, None) => Ok((Token::End, 0)),
    }
}
