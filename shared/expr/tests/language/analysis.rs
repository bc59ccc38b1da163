//! Reads, comparisons and required equalities.

use crate::parse;

fn dotted(variable: &str, path: &[String]) -> String {
    path.iter().fold(variable.to_owned(), |text, key| format!("{text}.{key}"))
}

#[test]
fn reads_are_the_free_variables_in_written_order() {
    for (source, expected) in [
        ("context.a['b'] + event", "context.a.b@0 event@17"),
        ("context[item.id].x", "context@0 item.id@8"),
        ("context.a[0].b.size()", "context.a@0"),
        ("( context.a).b", "context.a.b@2"),
        ("context.l.stream().map(x -> x.a + item.b)", "context.l@0 item.b@34"),
        ("(x -> x)(x)", "x@9"),
        ("x = x + 1; Math.max(x, y)", "x@4 y@23"),
        ("f = n -> f(n); f(1)", ""),
        ("{a: b} == {c} ? [d] : -e", "a@1 b@4 c@11 d@17 e@23"),
    ] {
        let reads = parse(source).reads();
        let reads: Vec<_> =
            reads.iter().map(|read| format!("{}@{}", dotted(&read.variable, &read.path), read.offset)).collect();
        assert_eq!(reads.join(" "), expected, "{source}");
    }
}

#[test]
fn comparisons_pair_a_constant_path_with_a_scalar() {
    for (source, expected) in [
        ("context.a > -5 && 'x' != context['b'].c", r#"context.a:-5 context.b.c:"x""#),
        ("!(item == null) ? context.a le 1.5 : context.b == true", "item:null context.a:1.5 context.b:true"),
        ("context.a.equals('x') || 'y'.equals(context.a)", r#"context.a:"x" context.a:"y""#),
        ("[1, item, -2].contains(context.a) || {'z'}.contains(item)", r#"context.a:1 context.a:-2 item:"z""#),
        ("context.a + 1 == 2 || context.l[0] == 1 || context.l.size() == 1 || context.a == item", ""),
        ("k = context.a; k == 1 || (x -> x == 2)(k) || context.a == 'x'.length()", ""),
    ] {
        let found = parse(source).comparisons();
        let found: Vec<_> =
            found.iter().map(|it| format!("{}:{}", dotted(&it.variable, &it.path), it.literal)).collect();
        assert_eq!(found.join(" "), expected, "{source}");
    }
}

#[test]
fn equality_finds_a_term_that_the_whole_depends_on() {
    for (source, expected) in [
        ("event.id == context.id", Some(("event.id", "context.id"))),
        ("(context.a += context.b) eq event.id.trim()", Some(("event.id.trim()", "(context.a += context.b)"))),
        ("event.n == 1 && (true and event.a == context.a) && event.b == context.b", Some(("event.a", "context.a"))),
        ("(event.a || event.b) && event.n + 1 == context.n", Some(("event.n + 1", "context.n"))),
        ("event.a != 1 == context.b", Some(("event.a != 1", "context.b"))),
        ("event.a == context.a == false", None),
        ("event.a == context.a || true", None),
        ("event.a == context.a && true ? false : true", None),
        ("!(event.a == context.a)", None),
        ("event.a != context.a", None),
        ("event.a + context.b == context.a", None),
        ("(k = 1) == 1 && event.a + k == context.a", None),
        ("(k = 1) == 1 && (event.b ? (k = 2) : 0; k) == context.a", None),
    ] {
        let sides = parse(source).equality("event", "context");
        assert_eq!(sides.as_ref().map(|(a, b)| (a.source(), b.source())), expected, "{source}");
    }
}
