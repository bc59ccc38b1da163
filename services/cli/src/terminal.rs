//! Everything that is printed. Only [`Text`] and JSON can be, and both escape control characters, so that nothing in
//! case data can steer a terminal. Colour is dropped where the stream is not a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

/// What a shell reports for a program that a closed pipe has ended.
const BROKEN_PIPE: i32 = 141;

/// The command has failed and has already said why.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
pub struct Reported;

impl Reported {
    pub fn unless(passed: bool) -> anyhow::Result<()> {
        if passed { Ok(()) } else { Err(Self.into()) }
    }
}

/// Text whose only control characters are its own styles and line breaks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Text(String);

/// Like `format!`, for one line of [`Text`].
macro_rules! text {
    ($($format:tt)+) => { $crate::terminal::Text::from(format!($($format)+)) };
}
pub(crate) use text;

impl<Line: AsRef<str>> From<Line> for Text {
    fn from(line: Line) -> Self {
        Self(escaped(line.as_ref()))
    }
}

impl<Rest: Into<Text>> std::ops::Add<Rest> for Text {
    type Output = Self;

    fn add(self, rest: Rest) -> Self {
        Self(self.0 + &rest.into().0)
    }
}

impl Text {
    /// Text that keeps its line breaks.
    pub fn paragraph(text: &str) -> Self {
        Self::lines(text.lines().map(|line| line.replace('\t', "    ").into()))
    }

    /// A compiler-style report. Whatever it quotes must have been [`escaped`].
    pub fn report(report: annotate_snippets::Group<'_>) -> Self {
        let rendered = annotate_snippets::Renderer::styled().render(&[report]);
        // An excerpt has its place written apart from it, and the renderer gives it a second, empty one.
        let says_something = |line: &&str| anstream::adapter::strip_str(line).to_string().trim() != ":::";
        Self::lines(rendered.lines().filter(says_something).map(|line| Self(line.to_owned())))
    }

    /// One part under another.
    pub fn lines(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, "\n")
    }

    /// The parts that are not empty, with a blank line between them.
    pub fn blocks(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts.into_iter().filter(|part| !part.is_empty()), "\n\n")
    }

    /// Rows in aligned columns.
    pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [Self; N]>) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_preset(comfy_table::presets::NOTHING).add_rows(rows.into_iter().map(|row| row.map(|cell| cell.0)));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        Self(table.trim_fmt())
    }

    /// Rows in aligned columns under a header.
    pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [Self; N]>) -> Self {
        Self::columns([header.map(|title| Self::from(title).bold())].into_iter().chain(rows))
    }

    /// This text indented under a heading. Empty text stays empty.
    pub fn under(self, heading: impl Into<Self>) -> Self {
        if self.is_empty() { self } else { Self::lines([heading.into().bold(), self.indented()]) }
    }

    pub fn indented(self) -> Self {
        Self::lines(self.0.lines().map(|line| Self(if line.is_empty() { String::new() } else { format!("  {line}") })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bold(self) -> Self {
        self.styled(Style::new().bold())
    }

    pub fn dim(self) -> Self {
        self.styled(Style::new().dimmed())
    }

    pub fn good(self) -> Self {
        self.styled(AnsiColor::Green.on_default())
    }

    pub fn notable(self) -> Self {
        self.styled(AnsiColor::Yellow.on_default())
    }

    pub fn bad(self) -> Self {
        self.styled(AnsiColor::Red.on_default().bold())
    }

    /// For something to type.
    pub fn command(self) -> Self {
        self.styled(AnsiColor::Cyan.on_default())
    }

    #[cfg(test)]
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }

    fn styled(self, style: Style) -> Self {
        if self.is_empty() { self } else { Self(format!("{style}{}{style:#}", self.0)) }
    }

    fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect::<Vec<_>>().join(separator))
    }
}

/// Writes control characters, and those that reverse the direction of text, as JSON would escape them.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for symbol in text.chars() {
        match symbol {
            '\n' => safe.push_str("\\n"),
            '\r' => safe.push_str("\\r"),
            '\t' => safe.push_str("\\t"),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                let _ = write!(safe, "\\u{:04x}", u32::from(symbol));
            }
            _ => safe.push(symbol),
        }
    }
    safe
}

pub fn print(text: impl Into<Text>) {
    or_exit(anstream::stdout().write_all((text.into().0 + "\n").as_bytes()));
}

pub fn print_json(value: &serde_json::Value) {
    print(Text::paragraph(&format!("{value:#}")));
}

pub fn print_json_line(value: &serde_json::Value) {
    print(value.to_string());
}

/// Prints a file that this program has made, such as a script, as it is.
pub fn print_document(document: &str) {
    or_exit(io::stdout().write_all(document.as_bytes()));
}

/// Prints to standard error. If that is closed, the work goes on.
pub fn note(text: impl Into<Text>) {
    let _ = anstream::stderr().write_all((text.into().0 + "\n").as_bytes());
}

pub fn error(message: &str) {
    note(text!("error").bad() + ": " + Text::paragraph(message));
}

fn or_exit(written: io::Result<()>) {
    let Err(cause) = written else { return };
    if cause.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(BROKEN_PIPE);
    }
    error(&format!("cannot write the output: {cause}"));
    std::process::exit(1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_in_data_are_shown_and_not_obeyed() {
        assert_eq!(Text::from("a\x1b[2J\r\n\u{9b}\u{202e}é").0, r"a\u001b[2J\r\n\u009b\u202eé");
    }

    #[test]
    fn escaped_json_still_holds_the_same_value() {
        let value = serde_json::json!({"k\u{9b}": ["\x1b\x7f\u{2066}\n\t\\"]});
        let printed = Text::paragraph(&format!("{value:#}")).0;
        assert!(printed.is_ascii());
        assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap(), value);
    }

    #[test]
    fn columns_line_up_around_styles_and_wide_characters() {
        let table = Text::columns([[text!("日本").bad(), text!("x")], [text!("a"), text!("y")]]);
        assert_eq!(table.plain(), "日本  x\na     y");
    }
}
