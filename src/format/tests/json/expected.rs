//! Properties that are read ahead of the parser, against the parser.

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

fn scalars() -> Vec<Value> {
    let connect = |name: &str, ty: &str| json!({"type": "integer", "title": format!("org.apache.kafka.connect.data.{name}"), "connect.type": ty});
    let decimal = |precision: &str, scale: &str| {
        json!({
            "type": "number", "title": "org.apache.kafka.connect.data.Decimal", "connect.type": "bytes",
            "connect.parameters": {"scale": scale, "connect.decimal.precision": precision},
        })
    };
    vec![
        of("boolean"),
        of("integer"),
        of("number"),
        of("string"),
        formatted("date"),
        json!({"type": "integer", "connect.type": "int32"}),
        connect("Date", "int32"),
        connect("Timestamp", "int64"),
        decimal("5", "2"),
        decimal("38", "20"),
    ]
}

/// Only the parser takes a line break after a comma. It is as long as a space, so errors name the same places.
fn check(values: &[Vec<u8>]) {
    for scalar in scalars() {
        let schema = json!({"properties": {"a": of("integer"), "é\"": scalar, "z": of("string")}});
        let [expected, parsed] = [" ", "\n"].map(|space| {
            let (head, tail) = (format!(r#"{{"a":1,{space}"é\"":"#), r#","z":"end"}"#);
            let texts = values
                .iter()
                .map(|value| [head.as_bytes(), value, tail.as_bytes()].concat());
            let file = render(schema.clone(), &texts.collect::<Vec<_>>());
            [file.values(), file.column("kafka_error")]
        });
        assert_eq!(expected, parsed, "{scalar}");
        assert!(parsed[1].as_array().unwrap().contains(&Value::Null));
    }
}

#[test]
fn edge_cases_read_the_same() {
    let numbers = "0 -0 -0.0 00 01 -01 - -. 1. .5 1.0 1.5 1.50 1.505 1e2 1E2 1.5e 0.1 999.99 1000 -1000 2147483647 \
        2147483648 -2147483649 9007199254740991 9007199254740993 0.30000000000000004 999999999999999999 \
        9999999999999999999 18446744073709551617 1x 1-";
    let others = r#"true tru truee false fals null nul nulll "" " "a"b" "2026-02-28" "2026-02-29" "\u0041" [] {} ,"#;
    let tokens = numbers
        .split(' ')
        .chain(others.split(' '))
        .chain(["", " 1", "  1", "1 "]);
    check(&tokens.map(Vec::from).collect::<Vec<_>>());
}

#[test]
fn a_string_ends_or_fails_at_the_same_byte() {
    let mut values = vec![b"null".to_vec()];
    for place in 0..18 {
        for odd in [
            "\"", "\\", "\\\"", "\\n", "\x1f", "\0", " ", "!", "#", "]", "\x7f", "¢", "\u{71c}",
        ] {
            values.push(format!(r#""{}{odd}b""#, "a".repeat(place)).into());
        }
    }
    check(&values);
}

#[test]
fn random_numbers_read_the_same() {
    let rng = &mut Rng::seed_from_u64(0);
    let mut number = |_| {
        let mut text: Vec<_> = (0..rng.random_range(1..21))
            .map(|_| rng.random_range(b'0'..=b'9'))
            .collect();
        text.insert(
            rng.random_range(0..text.len()),
            *b"...-0".choose(rng).unwrap(),
        );
        text
    };
    let numbers = (0..400).map(&mut number).chain([b"null".to_vec()]);
    check(&numbers.collect::<Vec<_>>());
}
