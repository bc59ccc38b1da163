//! Every method on the list.

use crate::{all_give, fails, gives};

#[test]
fn strings_have_javas_methods_with_utf16_indexes() {
    gives(&[
        ("['é😀'.length(), 'ab'['length']()]", "[3,2]"),
        ("s = '😀abab'; [s.indexOf('b'), s.indexOf('b', 4), s.lastIndexOf('a'), s.indexOf('z', 99)]", "[3,5,4,-1]"),
        ("s = '😀abc'; [s.substring(2), s.substring(0, '3'), s.substring(5), s.charAt(3)]", r#"["abc","😀a","","b"]"#),
        ("['Straße'.toUpperCase(), 'ÀB'.toLowerCase()]", r#"["STRASSE","àb"]"#),
        ("s = ' a '; [s.trim(), s.strip(), s.stripLeading(), s.stripTrailing()]", r#"["a","a","a "," a"]"#),
        (
            "['a'.concat(1), 'ab'.repeat(2), 'a.b.'.replace('.', '-'), 'ab'.replace('', '-')]",
            r#"["a1","abab","a-b-","-a-b-"]"#,
        ),
        ("[',a,,b,,'.split(','), ''.split(','), 'ab'.split('')]", r#"[["","a","","b"],[""],["a","b"]]"#),
        (r"'a.b'.split('\\.')", r#"["a","b"]"#),
        ("['a'.compareTo('c'), (2).compareTo(1)]", "[-1,1]"),
    ]);
    all_give(
        true,
        &[
            "''.isEmpty() && ' \t'.isBlank()",
            "'a1c'.contains(1) && 'abc'.startsWith('ab') && 'abc'.endsWith('')",
            "'É'.equalsIgnoreCase('é') && 'a'.equals('a')",
        ],
    );
    all_give(false, &["'1'.equals(1)", "'a'.equalsIgnoreCase(null)", "'ß'.equalsIgnoreCase('ss')", "' '.isEmpty()"]);
    fails(&[
        ("'abc'.substring(4)", "out of range"),
        ("'abc'.substring(2, 1)", "out of range"),
        ("'😀'.substring(1)", "out of range"),
        ("'a'.charAt(1)", "out of range"),
        ("'a'.repeat(-1)", "out of range"),
        ("'a'.contains(null)", "null to text"),
        ("'a.b'.split('.')", "regular expression"),
        (r"'a b'.split('\\s')", "regular expression"),
    ]);
}

#[test]
fn collections_compare_members_by_value_without_converting() {
    gives(&[
        ("t = context.tags; [t.size(), t.indexOf('b'), t.lastIndexOf('b'), t.indexOf('z')]", "[3,0,2,-1]"),
        (
            "l = [1, 2, 3]; [l.get(1), l.getFirst(), l.getLast(), l.subList(1, 3), l.reversed()]",
            "[2,1,3,[2,3],[3,2,1]]",
        ),
        ("m = {'a': 1, 'b': null}; [m.size(), m.keySet(), m.values()]", r#"[2,["a","b"],[1,null]]"#),
        ("m = {'a': 1, 'b': null}; [m.get('a'), m.getOrDefault('b', 2), m.getOrDefault('c', 2)]", "[1,null,2]"),
        (
            "context.digits.entrySet().stream().map(e -> [e.key, e.getKey(), e.getValue()]).toList()",
            r#"[["1","1","one"]]"#,
        ),
        ("[[1, 'a'].toString(), (1.0).toString()]", r#"["[1, a]","1.0"]"#),
    ]);
    all_give(
        true,
        &[
            "context.list.contains(1) && [1].contains(1.0) && {[1]}.contains(context.list)",
            "context.tags.containsAll({'a', 'b'})",
            "[].isEmpty() && {}.isEmpty() && !context.isEmpty()",
            "context.containsKey('nothing') && context.containsValue('Ada')",
        ],
    );
    all_give(false, &["[1].contains('1')", "context.containsKey('missing')", "[1].containsAll([1, 2])"]);
    fails(&[("[1].get(1)", "out of range"), ("[].getLast()", "out of range"), ("[1].subList(1, 0)", "out of range")]);
}

#[test]
fn streams_transform_and_summarise() {
    for (operations, expected) in [
        ("filter(x -> x > 1).map(x -> x * 2).toList()", "[6,4,6]"),
        ("flatMap(x -> x == 3 ? null : [x, x].stream()).toArray()", "[1,1,2,2]"),
        ("distinct().toList()", "[3,1,2]"),
        ("sorted().toList()", "[1,2,3,3]"),
        ("sorted((a, b) -> b % 2 - a % 2).toList()", "[3,1,3,2]"),
        ("peek(x -> 0).limit(9).skip(1).substream(1).substream(0, 1).toList()", "[2]"),
        ("count()", "4"),
        ("sum()", "9"),
        ("average().get()", "2.25"),
        ("min().get()", "1"),
        ("max((a, b) -> b - a).get()", "1"),
        ("reduce((a, b) -> a += b).get()", r#""3123""#),
        ("reduce(10, (a, b) -> a - b)", "1"),
        ("findFirst().map(x -> x + 1).orElse(0)", "4"),
        ("findFirst().ifPresent(x -> (seen = x)); seen", "3"),
    ] {
        gives(&[(&format!("[3, 1, 2, 3].stream().{operations}"), expected)]);
    }
    fails(&[
        ("[1, null].stream().sorted()", "cannot order"),
        ("[1].stream().filter(x -> x)", "to a boolean"),
        ("[1].stream().map(1)", "to a lambda"),
    ]);
}

#[test]
fn an_empty_stream_gives_empty_optionals() {
    for operation in ["findFirst()", "min()", "max()", "average()", "reduce((a, b) -> a)", "allMatch(x -> x)"] {
        let optional = format!("[].stream().{operation}");
        gives(&[(&format!("[{optional}.orElse(1), {optional}.orElseGet(() -> 2)]"), "[1,2]")]);
        all_give(true, &[&format!("{optional}.isEmpty() && !{optional}.isPresent()")]);
        fails(&[(&format!("{optional}.get()"), "optional is empty")]);
    }
}

#[test]
fn a_match_is_a_boolean_unless_it_is_unwrapped() {
    all_give(
        true,
        &[
            "[1, 'stops before this'].stream().anyMatch(x -> x == 1)",
            "[1, 2].stream().allMatch(x -> x > 0).get()",
            "([1, 2].stream().noneMatch(x -> x > 2)).orElse(false)",
            "[].stream().allMatch(x -> false)",
        ],
    );
    all_give(false, &["[].stream().anyMatch(x -> true)", "[1, 2].stream().allMatch(x -> x > 1)"]);
}

#[test]
fn math_keeps_integers_where_java_does() {
    gives(&[
        ("[Math.max(4, 7), Math.min(4, 7.0), Math.max('5', null), Math.clamp(9, 1, 5)]", "[7,4.0,5,5]"),
        ("[Math.abs(-2), Math.abs(-2.5), Math.signum(-3), Math.signum(0)]", "[2,2.5,-1.0,0.0]"),
        ("[Math.round(2.5), Math.round(-2.5), Math.round(0.49999999999999994), Math.round(3)]", "[3,-2,0,3]"),
        ("[Math.floor(-1.5), Math.ceil(1.2), Math.rint(2.5)]", "[-2.0,2.0,2.0]"),
        ("[Math.floorDiv(-7, 2), Math.floorMod(-7, 2), Math.floorDiv(7, -2), Math.floorMod(7, -2)]", "[-4,1,-4,-1]"),
        ("[Math.pow(2, 10), Math.sqrt(9), Math.exp(0), Math.log(1), Math.log10(100)]", "[1024.0,3.0,1.0,0.0,2.0]"),
        ("[Math.PI, Math.E]", "[3.141592653589793,2.718281828459045]"),
        ("[(-2.9).intValue(), (7 / 2).longValue(), context.count.doubleValue()]", "[-2,3,3.0]"),
    ]);
    fails(&[("Math.round(1e30)", "overflow"), ("Math.round(0 / 0)", "NaN"), ("Math.floorMod(1, 0)", "by zero")]);
}

#[test]
fn nothing_off_the_list_can_be_called() {
    fails(&[
        ("'a'.getClass()", "a string has no method `getClass`"),
        ("'a'.length(1)", "1 argument(s)"),
        ("context.put('a', 1)", "a map has no method `put`"),
        ("context.list.add(2)", "a list has no method `add`"),
        ("Math.random()", "no method `random`"),
        ("System.getenv()", "`System` is not defined"),
    ]);
}
