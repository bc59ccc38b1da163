//! A short text that a schema's `pattern` is likely to match.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_BYTES: usize = 1000;

/// Repeats are stretched to reach `min_length`, and texts for different `nth` differ where the pattern allows it.
pub fn text_matching(pattern: &str, min_length: usize, nth: usize) -> Option<String> {
    let tree = ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()?;
    let mut writer = Writer { bytes: Vec::new(), missing: 0, nth };
    writer.missing = min_length.saturating_sub(tree.properties().minimum_len()?);
    writer.write(&tree)?;
    String::from_utf8(writer.bytes).ok()
}

struct Writer {
    bytes: Vec<u8>,
    /// How much longer than the shortest match the text has yet to get.
    missing: usize,
    nth: usize,
}

impl Writer {
    fn write(&mut self, tree: &Hir) -> Option<()> {
        match tree.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.bytes.extend(&literal.0),
            HirKind::Class(class) => {
                let allows = |byte: &u8| match class {
                    Class::Bytes(class) => class.iter().any(|range| (range.start()..=range.end()).contains(byte)),
                    Class::Unicode(class) => {
                        class.iter().any(|it| (it.start()..=it.end()).contains(&char::from(*byte)))
                    }
                };
                let readable = (b'a'..=b'z').chain(b'1'..=b'9').chain(b' '..=b'~');
                self.bytes.push(readable.filter(allows).cycle().nth(self.nth)?);
            }
            HirKind::Repetition(repeat) if repeat.sub.properties().minimum_len() == Some(0) => {
                self.write(&repeat.sub)?
            }
            HirKind::Repetition(repeat) => {
                let extra = self.missing.min(repeat.max.map_or(usize::MAX, |max| (max - repeat.min) as usize));
                self.missing -= extra;
                (0..extra.saturating_add(repeat.min as usize)).try_for_each(|_| self.write(&repeat.sub))?;
            }
            HirKind::Capture(group) => self.write(&group.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(choices) => self.write(choices.first()?)?,
        }
        (self.bytes.len() <= MAX_BYTES).then_some(())
    }
}
