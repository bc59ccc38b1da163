//! Access, operators and conversions, with their corner cases.

use casework_expr::Scope;

use crate::{all_give, context, evaluate, fails, gives, parse};

#[test]
fn access_is_safe_on_null_and_strict_about_types() {
    gives(&[
        ("context.order.lines[1]['sku']", r#""y""#),
        ("[context.tags[1.9], context.tags['1']]", r#"["a","a"]"#),
        ("[context.tags[3], context.tags[-1], context.tags['-1'], context.tags[null]]", "[null,null,null,null]"),
        ("context.no.such[undefined].method(undefined)", "null"),
        ("[context.digits[1], context.digits['1'], {1: 'a'}[1], {1: 'a'}['1']]", r#"[null,"one","a",null]"#),
        ("context['empty']", "true"),
    ]);
    fails(&[
        ("context.tags.length", "a list with a string"),
        ("context.tags[true]", "a list with a boolean"),
        ("context.name.first", "index a string"),
        ("context.count[0]", "index an integer"),
        ("{1}[0]", "index a set"),
        ("event.id", "`event` is not defined"),
    ]);
}

#[test]
fn arithmetic_converts_strings_and_null() {
    gives(&[
        ("['1' + '2', '+1' - '-2', '1.5' * 2, '1e1' + 1, ' 2 ' + 0.5]", "[3,3,3.0,11.0,2.5]"),
        ("[null + null, null * 2.5, null / null, null % null, null / 2, -null]", "[0,0.0,0,0,0.0,0]"),
        ("[6 / 2, '1' / ' 4 ']", "[3.0,0.25]"),
        ("[7 % -2, -7 % 2, -7.5 % 2]", "[1,-1,-1.5]"),
        ("[-'2', -'2.0', -0.0]", "[-2,-2.0,-0.0]"),
    ]);
    fails(&[
        ("'a' + 'b'", "a string to an integer"),
        ("' 1' + 1", "a string to an integer"),
        ("'' + 1", "a string to an integer"),
        ("'' * 1.0", "a string to a float"),
        ("'NaN' / 1", "a string to a float"),
        ("'infinity' / 1", "a string to a float"),
        ("true + 1", "a boolean to a number"),
        ("-[1]", "a list to a number"),
        ("1 % 0", "by zero"),
        ("1 % null", "by zero"),
    ]);
}

#[test]
fn integers_are_exact_through_both_64_bit_ranges() {
    gives(&[
        ("context.big - 1", "18446744073709551614"),
        ("9223372036854775807 + 1", "9223372036854775808"),
        ("-9223372036854775808 % -1", "0"),
        ("9007199254740993 == 9007199254740992", "false"),
        ("context.big == '18446744073709551615'", "true"),
    ]);
    let overflows = ["context.big + 1", "context.big * context.big", "-context.big", "-9223372036854775808 - 1"];
    fails(&overflows.map(|source| (source, "overflow")));
}

#[test]
fn equality_follows_the_first_rule_that_fits() {
    all_give(
        true,
        &[
            "null == context.nothing",
            "1 == 1.0",
            "'1.0' == 1.0",
            "'01' == 1",
            "'' == 0",
            "'' == 0.0",
            "'abc' == false",
            "'TRUE' == true",
            "[1, 'a'] == '[1, a]'",
            "context.list == [1]",
            "[1] == [1.0]",
            "{1, 2} == {2, 1}",
            "{'price': 7, 'sku': 'x'} == context.order.lines[0]",
            "0 / 0 == -(0 / 0)",
            "1 ne 2",
        ],
    );
    all_give(
        false,
        &["null == 0", "null == ''", "null == false", "'01' == '1'", "0.0 == -0.0", "[1] == ['1']", "[1] == {1}"],
    );
    fails(&[
        ("'abc' == 1", "a string to an integer"),
        ("'1.0' == 1", "a string to an integer"),
        ("1 == true", "a boolean to a number"),
        ("[1] != 1", "a list to a number"),
        ("[] == false", "a list to a boolean"),
    ]);
}

#[test]
fn ordering_compares_numbers_then_text_then_booleans() {
    all_give(
        true,
        &[
            "null <= null",
            "null ge null",
            "'10' > 9",
            "'10' < '9'",
            "'' < 1",
            "'😀' < '\u{ff5e}'",
            "false < true",
            "true lt 'u'",
            "-0.0 < 0.0",
            "0 / 0 > 1 / 0",
            "[1] <= [1]",
        ],
    );
    all_give(false, &["null < null", "null < 1", "null <= 1", "1 > null", "1 >= null"]);
    fails(&[("[1] < [2]", "a list against a list"), ("'a' < 1", "a string to an integer")]);
}

#[test]
fn logic_is_lazy_and_gives_booleans() {
    all_give(true, &["true || undefined", "!null", "!'yes'", "'tRue' && 'true'", "null || 'true'"]);
    all_give(false, &["false && undefined && undefined", "null || null", "'true' && 'x'"]);
    fails(&[("1 && true", "an integer to a boolean"), ("false || []", "a list"), ("0 ? 1 : 2", "to a boolean")]);
}

#[test]
fn empty_is_true_for_null_and_for_nothing_inside() {
    all_give(true, &["empty null", "empty ''", "empty []", "empty {}", "empty context.missing"]);
    all_give(false, &["empty 0", "empty false", "empty ' '", "empty [null]", "empty context"]);
}

#[test]
fn text_is_written_as_java_writes_it() {
    for (source, expected) in [
        ("[3.0, 0.0, -0.0, 0.001, 9999999.0, 0.1 + 0.2]", "[3.0, 0.0, -0.0, 0.001, 9999999.0, 0.30000000000000004]"),
        ("[1e7, 0.0001, -12345678.9, 2e23, 5e-324]", "[1.0E7, 1.0E-4, -1.23456789E7, 2.0E23, 4.9E-324]"),
        ("[1 / 0, -1 / 0, 0 / 0]", "[Infinity, -Infinity, NaN]"),
        ("context.order.lines[0]", "{sku=x, price=7}"),
        ("[null, {true}, []]", "[null, [true], []]"),
        ("'' += context.rate += false += [1]", "0.5false[1]"),
    ] {
        assert_eq!(parse(source).text(&Scope::new().with("context", &context())), Ok(Some(expected.to_owned())));
    }
    fails(&[("'a' += null", "null to text"), ("null += 'a'", "null to text"), ("'' += (x -> x)", "a lambda to text")]);
}

#[test]
fn what_json_cannot_hold_is_an_error() {
    let sources = ["1 / 0", "[0 / 0]", "x -> x", "[].stream()", "[1].stream().findFirst()", "Math"];
    fails(&sources.map(|source| (source, "to JSON")));
}

#[test]
fn errors_never_quote_the_data() {
    for source in ["context.name + 1", "context.tags[context.name]", "Math[context.name]", "context.name.nope()"] {
        let error = evaluate(source).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("Ada"), "{source}: {error}");
    }
}
