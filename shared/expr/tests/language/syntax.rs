//! Literals, precedence, lambdas, local variables and syntax errors.

use casework_expr::{Expr, Scope};
use serde_json::json;

use crate::{all_give, context, fails, gives, parse};

#[test]
fn literals_give_their_values() {
    gives(&[
        ("[007, 1.5, 1., .5, 1e3, 1.5E-2, 1.e+1]", "[7,1.5,1.0,0.5,1000.0,0.015,10.0]"),
        ("[-9223372036854775808, 18446744073709551615]", "[-9223372036854775808,18446744073709551615]"),
        (r#"['it\'s', "a\"b", 'a\\b', '"']"#, r#"["it's","a\"b","a\\b","\""]"#),
        ("'two\nlines'", r#""two\nlines""#),
        ("{2, 1, 2, 1.0, '1'}", r#"[2,1,"1"]"#),
        ("{}", "[]"),
        ("{'b': 1, context.name: [], 2: null, 'b': 3}", r#"{"b":3,"Ada":[],"2":null}"#),
        ("context.größe", "9"),
        ("$a = 1; _b2 = 2; नमस्ते = 3; $a + _b2 + नमस्ते", "6"),
        ("false ? 18446744073709551616 : 1", "1"),
    ]);
    fails(&[("18446744073709551616", "overflow"), ("{null: 1}", "null to text")]);
}

#[test]
fn operators_bind_and_group_as_the_table_says() {
    gives(&[
        ("1 + 2 * 3 - 4 mod 3", "6"),
        ("10 - 3 - 2", "5"),
        ("12 div 2 div 3", "2.0"),
        ("- -1", "1"),
        ("1 + 2 += 3 * 4", r#""312""#),
        ("false ? 1 : false ? 2 : 3", "3"),
        ("true ? false ? 1 : 2 : 3", "2"),
        ("true?.5:1", "0.5"),
    ]);
    all_give(
        true,
        &["1 += 0 > 9", "1 < 2 == 2 < 3", "true or true and false", "not empty 'a'", "1eq 1", "1 == 1 == true"],
    );
}

#[test]
fn lambdas_close_over_parameters_and_see_local_variables() {
    gives(&[
        ("(() -> 4)()", "4"),
        ("((a, b) -> a - b)(5, 3, 'ignored')", "2"),
        ("(a -> b -> a - b)(5)(3)", "2"),
        ("(context -> context + 1)(1)", "2"),
        ("(Math -> Math)(1)", "1"),
        ("a = b = 2; a * b", "4"),
        ("add = a -> b -> a + b; inc = add(1); add(10)(0) + inc(1)", "12"),
        ("f = () -> later; later = 8; f()", "8"),
        ("fact = n -> n == 0 ? 1 : n * fact(n - 1); fact(20)", "2432902008176640000"),
        ("n = 0; [1, 2].stream().forEach(x -> (n = n + x)); n", "3"),
    ]);
    fails(&[
        ("((a, b) -> a)(1)", "2 parameter(s)"),
        ("f(1)", "`f` is not defined"),
        ("f = 1; f()", "an integer to a lambda"),
        ("context.name = 'x'", "only a local variable"),
        ("context = 1", "only a local variable"),
        ("(a -> (a = 2))(1)", "only a local variable"),
    ]);
}

#[test]
fn a_blank_expression_is_true_as_a_condition_and_null_as_a_value() {
    let (blank, scope) = (parse(" \n\t"), Scope::new());
    assert_eq!((blank.holds(&scope), blank.value(&scope), blank.text(&scope)), (Ok(true), Ok(json!(null)), Ok(None)));
}

#[test]
fn only_boolean_true_holds() {
    for (source, expected) in [("true", true), ("false", false), ("'true'", false), ("1", false), ("null", false)] {
        assert_eq!(parse(source).holds(&Scope::new()), Ok(expected), "{source}");
    }
}

#[test]
fn binding_a_name_again_replaces_it() {
    let (context, item) = (context(), json!(2));
    let scope = (0..10).fold(Scope::new(), |scope, _| scope.with("context", &item).with("item", &item));
    let scope = scope.with_object("context", context.as_object().unwrap());
    assert_eq!(parse("context.count * item").value(&scope), Ok(json!(6)));
}

#[test]
fn an_unparsable_expression_keeps_its_source_and_always_fails() {
    let error = Expr::parse("1 +").unwrap_err();
    let expr = Expr::unparsable("1 +", error.clone());
    assert_eq!(expr.source(), "1 +");
    assert!(expr.holds(&Scope::new()).unwrap_err().to_string().ends_with(&error.message));
}

#[test]
fn a_syntax_error_points_at_its_place() {
    for (source, offset) in [
        ("2 *", 3),
        ("2 3", 2),
        ("2e", 1),
        ("()", 1),
        ("(1", 2),
        ("1}", 1),
        ("'é' 'b'", 5),
        ("a == 'open", 5),
        ("a == 'open\\", 5),
        ("a.", 2),
        ("a[]", 2),
        ("a ? b", 5),
        ("a; ", 3),
        ("{1, 2: 3}", 5),
        ("{1: 2, 3}", 8),
        ("1(2)", 1),
        ("a[b]()", 4),
        ("a instanceof b", 2),
        ("true ? x -> 1 : 2", 9),
        ("true || (1 +)", 12),
    ] {
        assert_eq!(Expr::parse(source).unwrap_err().offset, offset, "{source}");
    }
}

#[test]
fn common_mistakes_get_a_hint() {
    for (source, expected) in [
        ("${context.ok}", "bare"),
        ("#{context.ok}", "bare"),
        ("a === 1", "`==`"),
        ("a !== 1", "`!=`"),
        ("context.empty", "['empty']"),
        ("context.div.a", "['div']"),
        (r"'a\nb'", "escapes"),
        (r#"'a\"b'"#, "escapes"),
        ("+1", "unary"),
        ("a?.b", "plain `.`"),
        ("a ?? b", "== null"),
        ("a & b", "&&"),
        ("a AND b", "lower case"),
        ("x => x", "->"),
        ("a.0", "brackets"),
        ("[1, ]", "trailing comma"),
        ("a // why", "comments"),
    ] {
        let hint = Expr::parse(source).unwrap_err().hint;
        assert!(hint.as_ref().is_some_and(|hint| hint.contains(expected)), "{source}: {hint:?}");
    }
}
