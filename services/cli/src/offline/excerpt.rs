//! Places in a file's text. A file may be one line of megabytes, so nothing here costs a whole line for each problem.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};

use crate::render::clipped;
use crate::terminal::escaped;

/// How many characters are shown before a span, of it and after it. Together they fit the renderer's width.
const BEFORE: usize = 50;
const WITHIN: usize = 50;
const AFTER: usize = 25;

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

/// The line on which a span begins, cut to what is near the span, with the span marked.
pub fn around(text: &str, span: &Range<usize>, line: usize) -> Snippet<'static, Annotation<'static>> {
    let breaks = |symbol: &char| !matches!(symbol, '\n' | '\r');
    let backwards: String = text[..span.start].chars().rev().take_while(breaks).take(BEFORE + 1).collect();
    let before: String = clipped(&backwards, BEFORE).chars().rev().collect();
    let ahead: String = text[span.start..].chars().take_while(breaks).take(WITHIN + AFTER + 1).collect();
    let (within, after) = ahead.split_at(ahead.floor_char_boundary(span.len().min(WITHIN)));
    let [before, within, after] =
        [&before, within, &clipped(after, AFTER)].map(|part| escaped(&part.replace('\t', "  ")));
    let marked = before.len()..before.len() + within.len();
    Snippet::source(before + &within + &after).line_start(line).annotation(AnnotationKind::Primary.span(marked))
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
