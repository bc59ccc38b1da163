//! Markdown that holds case data, as HTML that can do no harm.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

/// Raw HTML stays text, an image leaves its description, and so does a link that is not to the web or to mail.
pub fn render(text: &str) -> Markup {
    let mut open_links = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(|event| {
        Some(match event {
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => return None,
            Event::Start(Tag::Link { link_type, ref dest_url, .. }) => {
                let is_kept = link_type == LinkType::Email || has_safe_scheme(dest_url);
                open_links.push(is_kept);
                is_kept.then_some(event)?
            }
            Event::End(TagEnd::Link) => open_links.pop()?.then_some(event)?,
            // A language would become a class, an alignment an inline style, and a top heading the page's own.
            Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            Event::Start(Tag::Heading { level, .. }) => {
                let level = level.max(HeadingLevel::H3);
                Event::Start(Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(level.max(HeadingLevel::H3))),
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(html)
}

fn has_safe_scheme(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    ["http://", "https://", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_formatting_and_links_to_the_web_or_mail_survive() {
        for (text, html) in [
            ("**a** <b>c</b>", "<p><strong>a</strong> &lt;b&gt;c&lt;/b&gt;</p>"),
            ("<script>a</script>", "<p>&lt;script&gt;a&lt;/script&gt;</p>"),
            ("![a](https://example.com/a.png)", "<p>a</p>"),
            ("[a](JavaScript:b) [c](/sign-out) <data:d>", "<p>a c data:d</p>"),
            ("[a](https://example.com)", r#"<p><a href="https://example.com">a</a></p>"#),
            ("<a@example.com>", r#"<p><a href="mailto:a@example.com">a@example.com</a></p>"#),
            ("# a", "<h3>a</h3>"),
        ] {
            assert_eq!(render(text).into_string().trim(), html);
        }
        assert!(!render("|a|\n|-:|\n|1|").into_string().contains("style"));
    }
}
