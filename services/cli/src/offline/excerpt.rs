//! Places in a file's text. A file may be one line of megabytes, so nothing here costs a whole line for each problem.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};

use crate::render::clipped;
use crate::terminal::escaped;

/// How many characters of a line are shown before a span's start, and from it on. Together they fit the renderer.
const BEFORE: usize = 45;
const AHEAD: usize = 75;
/// An object's first line is only its brace, so a few more are shown.
const FURTHER_LINES: usize = 3;

/// Both count from 1, and the column counts characters.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Where each span begins, from one pass over the text.
pub fn positions(text: &str, spans: &[Range<usize>]) -> Vec<Position> {
    let (mut here, mut offset) = (Position { line: 1, column: 1 }, 0);
    let mut positions = vec![here; spans.len()];
    let mut order: Vec<_> = spans.iter().map(|span| span.start).zip(&mut positions).collect();
    order.sort_by_key(|(start, _)| *start);
    for (start, position) in order {
        for symbol in text[offset..start].chars() {
            here = match symbol {
                '\n' => Position { line: here.line + 1, column: 1 },
                _ => Position { column: here.column + 1, ..here },
            };
        }
        (*position, offset) = (here, start);
    }
    positions
}

/// The first lines of a span, cut to what is near its start, with that start marked.
pub fn around(text: &str, span: &Range<usize>, line: usize) -> Snippet<'static, Annotation<'static>> {
    let safe = |part: &str| escaped(&part.replace('\t', "  "));
    let in_line = |symbol: &char| !matches!(symbol, '\n' | '\r');
    let backwards: String = text[..span.start].chars().rev().take_while(in_line).take(BEFORE + 1).collect();
    let before = safe(&clipped(&backwards, BEFORE).chars().rev().collect::<String>());
    let ahead = clipped(&text[span.start..].chars().take_while(in_line).take(AHEAD + 1).collect::<String>(), AHEAD);
    let (within, after) = ahead.split_at(ahead.floor_char_boundary(span.len()));
    let marked = before.len()..before.len() + safe(within).len();
    let further = text[span.clone()].lines().skip(1).take(FURTHER_LINES).map(|line| safe(&clipped(line, AHEAD)));
    let lines: Vec<_> = [before + &safe(within) + &safe(after)].into_iter().chain(further).collect();
    Snippet::source(lines.join("\n")).line_start(line).fold(false).annotation(AnnotationKind::Primary.span(marked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_characters_and_keep_the_order_of_their_spans() {
        let found = positions("éa\r\nжb", &[7..8, 0..2, 2..3]);
        assert_eq!(found.iter().map(|at| (at.line, at.column)).collect::<Vec<_>>(), [(2, 2), (1, 1), (1, 2)]);
    }
}
