//! Task bodies.

use casework_expr::{Scope, Template};

use crate::context;

fn render(source: &str) -> String {
    Template::parse(source).unwrap().render(&Scope::new().with("context", &context()))
}

#[test]
fn placeholders_insert_text_and_failures_insert_nothing() {
    for (source, expected) in [
        ("Hi ${context.name}, ${ context.count / 1 }!", "Hi Ada, 3.0!"),
        (r"\${context.name} $ {a} $$ \n } \\${1}", r"${context.name} $ {a} $$ \n } \${1}"),
        (r#"${ {'a': '}'}.a }${"\"}"}"#, r#"}"}"#),
        ("a${null}b${undefined}c${1 +}d", "abcd"),
        ("${x = 1}${x}", "1"),
        ("${'<b>${1}'}", "<b>${1}"),
    ] {
        assert_eq!(render(source), expected, "{source}");
    }
}

#[test]
fn an_unclosed_or_empty_placeholder_makes_the_template_unparsable() {
    for source in ["é ${a", "é ${ }", "é ${'}", "é ${{1}", "é ${'\\"] {
        assert_eq!(Template::parse(source).unwrap_err().offset, 3, "{source}");
    }
}

#[test]
fn errors_and_reads_have_offsets_into_the_template() {
    let template = Template::parse(r"\${x} ${1 2} ${ context.a}").unwrap();
    assert_eq!(template.syntax_errors().iter().map(|error| error.offset).collect::<Vec<_>>(), [10]);
    assert_eq!(template.reads().iter().map(|read| read.offset).collect::<Vec<_>>(), [16]);
}

#[test]
fn inserted_text_is_bounded() {
    assert_eq!(render(&format!("{}end", "${'x'.repeat(1000000)}".repeat(100))).len(), 4_000_003);
}

#[test]
fn one_runaway_placeholder_spares_the_rest_but_many_end_the_evaluation() {
    let runaway = "${f = n -> 'x'.repeat(4000000).length() + f(n); f(0)}";
    assert_eq!(render(&format!("{runaway}${{1}}")), "1");
    assert_eq!(render(&format!("{}${{1}}end", runaway.repeat(1000))), "end");
}
