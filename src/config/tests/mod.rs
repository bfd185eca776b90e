mod analysts;

use std::time::Duration;

use std::fs;

use secrecy::ExposeSecret;

use super::source::parse::{GIB, MIB};
use super::source::scope::Scope;
use super::source::{scope, text};
use super::*;

const DOCS: &str = include_str!("../../../docs/settings.md");
const SECRET: &str = "hunter2";

/// A small valid file, with `lines` added to the table of `scope`.
fn file_with(scope: Scope, lines: &str) -> String {
    let tables = [
        (Scope::Gateway, "", ""),
        (
            Scope::Cluster,
            "[clusters.kafka]",
            "bootstrap.servers = 'b:9092'",
        ),
        (Scope::Topic, "[clusters.kafka.topics.'*']", ""),
        (
            Scope::User,
            "[users.etl]",
            "access.key = 'etl'\nsecret.key = 'hunter2'",
        ),
        (Scope::Column, "[users.etl.columns.other]", "hidden = 'x'"),
    ];
    let mut file = Vec::new();
    for (kind, header, needed) in tables {
        let added = if kind == scope { lines } else { "" };
        let replaced = |line: &&str| {
            let name = line.split_inclusive('=').next();
            name.is_some_and(|name| added.starts_with(name))
        };
        file.push(header);
        file.extend(needed.lines().filter(|line| !replaced(line)));
        file.push(added);
    }
    file.join("\n")
}

fn config(scope: Scope, lines: &str) -> Config {
    Config::from_toml(&file_with(scope, lines)).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, expected: &[&str]) {
    let error = Config::from_toml(text).unwrap_err();
    for part in expected {
        assert!(error.to_string().contains(part), "no {part:?} in: {error}");
    }
    assert!(!format!("{error:?}").contains(SECRET), "{error}");
}

/// Each line must be refused with its own number, its setting's name and the given fix.
#[track_caller]
fn assert_lines_refused(scope: Scope, cases: &[(&str, &str)]) {
    for (line, fix) in cases {
        let text = file_with(scope, line);
        let number = text.lines().position(|l| l == *line).unwrap() + 1;
        let name = line.split(' ').next().unwrap();
        assert_refused(
            &text,
            &[&format!("sakia.toml, line {number}: `{name}`"), fix],
        );
    }
}

#[test]
fn defaults_fill_a_small_file() {
    let config = config(Scope::Gateway, "");
    let Listener { name, bind, .. } = &config.listeners[0];
    assert_eq!(format!("{name}://{bind}"), "S3://127.0.0.1:9000");
    assert_eq!(config.request_timeout, Duration::from_secs(30));
    assert_eq!(config.authorization_max_age, Duration::from_secs(5));
    assert_eq!((config.cache_bytes, config.memory_bytes), (10 * GIB, GIB));
    assert_eq!(config.object_max_bytes, 2560 * MIB);
    assert_eq!(
        config.clusters["kafka"].topic("t"),
        TopicSettings::default()
    );
    assert_eq!(config.users[0].cluster, "kafka");
    assert_eq!(config.users[0].client_id, "sakia-etl");
    assert!(!format!("{config:?}").contains(SECRET));
}

#[test]
fn spellings_of_one_setting_agree() {
    for line in [
        "cache.bytes = 2147483648",
        "cache.bytes = 2_147_483_648",
        "\"cache.bytes\" = '2GiB'",
        "cache = { bytes = ' 2048 mib ' }",
        "[cache]\r\n\r\n  bytes='2GiB' # plenty\r",
    ] {
        assert_eq!(config(Scope::Gateway, line).cache_bytes, 2 * GIB, "{line}");
    }
    for list in ["' a:1, PLAINTEXT://[::1]:2,'", "['A:1', '[::1]:2']"] {
        let config = config(Scope::Cluster, &format!("bootstrap.servers = {list}"));
        assert_eq!(
            config.clusters["kafka"].bootstrap_servers,
            ["a:1", "[::1]:2"]
        );
    }
}

#[test]
fn addresses_are_normalised() {
    let lines = "listeners = 'a://:0, B://[::1]:0, c://[::1]:0'\ns3.domain = '.S3.Example.com'";
    let config = config(Scope::Gateway, lines);
    let listeners = config.listeners.iter();
    let listeners: Vec<_> = listeners
        .map(|l| format!("{} {}", l.name, l.bind.host))
        .collect();
    assert_eq!(listeners, ["A 0.0.0.0", "B [::1]", "C [::1]"]);
    assert_eq!(config.s3_domain.as_deref(), Some("s3.example.com"));
}

#[test]
fn a_secret_without_quotes_stays_as_typed() {
    let config = config(Scope::User, "secret.key = 0x1_0");
    assert_eq!(config.users[0].secret_key.expose_secret(), "0x1_0");
}

#[test]
fn references_and_paths_start_at_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sakia.toml");
    let user = file_with(Scope::User, "secret.key = '${file:secret}'");
    let text = format!("\u{feff}state.dir = 'state/${{env:CARGO_PKG_NAME}}-1'\n{user}");
    fs::write(&path, text).unwrap();
    fs::write(folder.path().join("secret"), "\u{feff}a,${env:B}\r\n").unwrap();

    let config = Config::from_file(&path).unwrap();
    assert_eq!(config.state_dir, folder.path().join("state/sakia-1"));
    assert_eq!(config.users[0].secret_key.expose_secret(), "a,${env:B}");
}

#[test]
fn unreadable_files_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sakia.toml");
    let error = || Config::from_file(&path).unwrap_err().to_string();
    assert!(error().contains("sakia.toml: cannot be read"));
    fs::write(&path, b"\xff\xfe#\0").unwrap();
    assert!(error().contains("save it as UTF-8"));
    fs::write(&path, "#".repeat(text::MAX_BYTES + 1)).unwrap();
    assert!(error().contains("limit of 4MiB"));
}

#[test]
fn the_longest_pattern_wins_each_setting_then_the_later() {
    let lines = "object.offsets = 1
        cleanup.policy = 'Compact, delete'
        [clusters.kafka.topics.'clicks.*']
        object.offsets = 2
        [clusters.kafka.topics.'c*']
        object.offsets = 3
        avro.codec = 'snappy'
        [clusters.kafka.topics.'*u']
        avro.codec = 'deflate'
        cleanup.policy = 'delete'";
    let config = config(Scope::Topic, lines);
    for (topic, expected) in [
        ("orders", (1, AvroCodec::Null, Some(true))),
        ("clicks-us", (3, AvroCodec::Snappy, Some(true))),
        ("clicks.eu", (2, AvroCodec::Deflate, Some(false))),
    ] {
        let found = config.clusters["kafka"].topic(topic);
        let found = (found.object_offsets, found.avro_codec, found.compacted);
        assert_eq!(found, expected, "{topic}");
    }
}

#[test]
fn only_a_star_is_special_in_a_pattern() {
    for (pattern, topic, expected) in [
        ("a", "a", true),
        ("a", "ab", false),
        ("a", "A", false),
        ("a.*", "ab", false),
        ("a*a", "a", false),
        ("a**a", "aa", true),
        ("*b*c*", "abbc", true),
        ("*b*c*", "cb", false),
        ("a*b*b", "ab", false),
    ] {
        let lines = format!("[clusters.kafka.topics.'{pattern}']\nobject.offsets = 7");
        let settings = config(Scope::Topic, &lines).clusters["kafka"].topic(topic);
        assert_eq!(settings.object_offsets == 7, expected, "{pattern} {topic}");
    }
}

#[test]
fn bad_gateway_settings_are_refused() {
    let cases = [
        ("cache.byte = 1", "did you mean `cache.bytes`?"),
        ("CACHE_BYTES = 1", "did you mean `cache.bytes`?"),
        ("colour = 1", "use one of listeners, advertised"),
        ("bootstrap.servers = 'b:1'", "belongs under [clusters.NAME]"),
        (
            "bootstrap.server = 'b:1'",
            "which belongs under [clusters.NAME]?",
        ),
        (
            "user.etl.secret.key = 'hunter2'",
            "belongs under [users.NAME]",
        ),
        ("cache.bytes = 10GiB", "name = \"value\""),
        ("cache.bytes = '10GB'", "GiB"),
        ("cache.bytes = '1.5GiB'", "whole number"),
        ("cache.bytes = '99999999999TiB'", "to 1024TiB"),
        ("cache.bytes = ['1GiB']", "not a list"),
        ("cache.bytes = {}", "not tables"),
        ("memory.bytes = '63MiB'", "from 64MiB"),
        ("object.max.bytes = '11GiB'", "above `cache.bytes`"),
        ("request.timeout.ms = 0", "from 1 to"),
        ("request.timeout.ms = '30s'", "no unit"),
        ("s3.domain = 'example.com:9000'", "or port"),
        ("state.dir = '~/sakia'", "in full"),
        ("listeners = []", "is empty"),
        ("listeners = '0.0.0.0:9000'", "NAME://HOST:PORT"),
        ("listeners = 'S3://::1:9000'", "[::1]:9000"),
        ("listeners = 'S3://h:65536'", "HOST:PORT"),
        ("listeners = 'https://h:1'", "promises TLS"),
        ("listeners = 'S3://h:1,s3://h:2'", "name twice"),
        ("listeners = 'A://h:1,B://h:1'", "address twice"),
    ];
    assert_lines_refused(Scope::Gateway, &cases);
}

#[test]
fn bad_cluster_and_topic_settings_are_refused() {
    let cases = [
        ("state.dir = 'x'", "above the first table"),
        ("bootstrap.servers = ''", "is needed"),
        ("bootstrap.servers = 'broker'", "HOST:PORT"),
        ("bootstrap.servers = 'a:1 b:2'", "commas"),
        ("schema.registry.url = 'registry:8081'", "http or https"),
        ("schema.registry.url = 'http://u:hunter2@r'", "password"),
    ];
    assert_lines_refused(Scope::Cluster, &cases);
    let cases = [
        ("object.offsets = -1", "from 1 to"),
        ("avro.codec = 'zstd'", "null, snappy, deflate"),
        ("cleanup.policy = 'compacted'", "delete, compact"),
    ];
    assert_lines_refused(Scope::Topic, &cases);
}

#[test]
fn bad_user_settings_are_refused_without_the_secret() {
    let cases = [
        ("secret.key = hunter2", "not valid TOML"),
        ("secret.key = \"hunter2", "not valid TOML"),
        ("secret.key = \"\\hunter2\"", "backslash"),
        ("secret.key = 'hunter2 '", "no space"),
        ("secret.key = ''", "not empty"),
        ("secret.key = '${hunter2}'", "${env:NAME}"),
        (
            "secret.key = '${env:SAKIA_UNSET}'",
            "SAKIA_UNSET, which is not set",
        ),
        ("secret.key = '${file:absent}'", "the file absent"),
        ("secret_key = 'hunter2'", "did you mean `secret.key`?"),
        ("access.key = 'hunter2/'", "letters, digits"),
        ("cluster = 'hunter2'", "one of kafka"),
    ];
    assert_lines_refused(Scope::User, &cases);
}

#[test]
fn bad_tables_are_refused() {
    for (lines, expected) in [
        (
            "'secret.key' = 'x'",
            "line 11: `secret.key` is also set at sakia.toml, line 10",
        ),
        (
            "client.id = 'a'\nclient.id = 'b'",
            "line 12: `client.id` is not valid TOML (dup",
        ),
        (
            "[users.b]\naccess.key = 'b'",
            "line 11: `secret.key` is needed for `b`",
        ),
        (
            "[users.b]\naccess.key = 'etl'\nsecret.key = 'x'",
            "the same as that of `etl`",
        ),
        ("[users.'a b']", "a table's name must be"),
        ("[users]\naccess.key = 'b'", "its table needs a name"),
        (
            "[clusters.b]\nbootstrap.servers = 'b:1'",
            "`cluster` of `etl` must be one of b, kafka",
        ),
        (
            "[clusters.kafka.topics.a.b]\nobject.offsets = 1",
            "in quotes",
        ),
        ("[clusters.kafka.topics.'a|b']", "a topic pattern takes"),
    ] {
        assert_refused(&file_with(Scope::User, lines), &[expected]);
    }
    assert_refused("", &["sakia.toml: there is no cluster"]);
    assert_refused("clusters.k.bootstrap.servers = 'b:1'", &["no user"]);
    assert_refused("[[users]]", &["line 1", "under [users.NAME]"]);
    assert_refused(&format!("a = {}", "[".repeat(100_000)), &["line 1"]);
    assert_refused(&format!("{}a = 1", "a.".repeat(100_000)), &["line 1"]);
}

#[test]
fn every_listed_setting_is_read() {
    for scope in Scope::ALL {
        for name in scope.names() {
            let line = format!("{name} = '${{env:SAKIA_UNSET}}'");
            assert_lines_refused(scope, &[(&line, "which is not set")]);
        }
    }
}

#[test]
fn the_docs_list_exactly_the_settings() {
    let rows = |heading: &str| -> Vec<&str> {
        let (_, section) = DOCS.split_once(&format!("## {heading} settings")).unwrap();
        let lines = section.lines().take_while(|line| !line.starts_with("## "));
        lines
            .filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0))
            .collect()
    };
    let covers = |row: &str, name: &str| match row.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => row == name,
    };
    for scope in Scope::ALL {
        let mut rows_of_scope = rows(&format!("{scope:?}"));
        if scope.names().ends_with(scope::LOGIN) {
            rows_of_scope.extend(rows("Login"));
        }
        for name in scope.names() {
            assert!(
                rows_of_scope.iter().any(|row| covers(row, name)),
                "{name} has no row"
            );
        }
        for row in rows_of_scope {
            assert!(
                scope.names().iter().any(|name| covers(row, name)),
                "{row} is no setting"
            );
        }
    }
}

#[test]
fn the_example_in_the_docs_is_valid() {
    let (_, example) = DOCS.split_once("```toml").unwrap();
    let (example, _) = example.split_once("```").unwrap();
    let example = example.replace("ANALYTICS_SECRET", "CARGO_PKG_NAME");
    let config = Config::from_toml(&example).unwrap();
    assert_eq!(
        config.clusters["kafka"].topic("clicks").object_offsets,
        20_000
    );
}

#[test]
fn the_example_file_is_valid() {
    let mut parts = include_str!("../../../sakia.example.toml").split("${env:");
    let start = parts.next().unwrap().to_owned();
    let example = parts.fold(start, |text, part| {
        text + SECRET + part.split_once('}').unwrap().1
    });
    let config = Config::from_toml(&example).unwrap();
    assert_eq!(config.listeners.len(), 2);
    assert!(config.clusters["main"].provider.is_some());
    let users = config.users.iter();
    let users: Vec<_> = users
        .map(|user| (user.login.password.is_some(), user.admin))
        .collect();
    assert_eq!(users, [(true, false), (false, false), (false, true)]);
    assert!(!format!("{config:?}").contains(SECRET));
}

/// The users whom a reload admits and those whom it refuses, once the only user, `etl`, has `before` and `after`
/// around their entry. A rejection outside any entry shows as `-`.
fn reload(before: &str, after: &str) -> [String; 2] {
    let text = file_with(Scope::User, "");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sakia.toml");
    fs::write(&path, &text).unwrap();
    let running = Config::from_file(&path).unwrap();
    fs::write(&path, format!("{before}\n{text}\n{after}")).unwrap();
    assert!(Config::from_file(&path).is_err(), "start-up stays strict");

    let reload = Reload::read(running.file.as_ref().unwrap(), &running.clusters, |user| {
        running.users.contains(user)
    })
    .unwrap();
    let admitted: Vec<_> = reload.users.iter().map(|user| user.name.as_str()).collect();
    let mut refused = Vec::new();
    for rejection in &reload.rejections {
        assert!(!rejection.to_string().contains(SECRET), "{rejection}");
        refused.push(match &rejection.subject {
            error::Subject::User(name) => name,
            _ => "-",
        });
    }
    [admitted.join(" "), refused.join(" ")]
}

#[test]
fn a_reload_refuses_only_the_user_whose_entry_has_a_fault() {
    for entry in [
        "new = 'hunter2'",
        "new = [{ access.key = 'new', secret.key = 'hunter2' }]",
        "new = {}",
        "new = { access.key = 'new', secret.key = '${env:SAKIA_UNSET}' }",
        "new = { access.key = 'new', secret.key = '${file:absent}' }",
        "new = { access.key = 'new', secret.key = ['hunter2'] }",
        "new = { access.key = 'new', secret.key = 'hunter2', 'secret.key' = 'hunter2' }",
        "new = { access.key = 'new', secret.key = 'hunter2', amdin = true }",
        "new = { access.key = 'new', secret.key = 'hunter2', sasl.password = 'hunter2' }",
        "new = { access.key = 'etl', secret.key = 'hunter2' }",
    ] {
        assert_eq!(
            reload(&format!("[users]\n{entry}"), ""),
            ["etl", "new"],
            "{entry}"
        );
    }
    assert_eq!(reload("", "amdin = true"), ["", "etl"]);
}

#[test]
fn a_reload_refuses_all_who_claim_the_same_new_access_key() {
    let entry = "{ access.key = 'new', secret.key = 'hunter2' }";
    assert_eq!(
        reload(&format!("[users]\na = {entry}\nb = {entry}"), ""),
        ["etl", "a b"]
    );
}

#[test]
fn a_reload_passes_over_a_fault_outside_the_users() {
    for before in [
        "cache.byte = 1",
        "cache.bytes = [[1]]",
        "[user.typo]\nsecret.key = 'hunter2'",
        "[clusters]\nother = 1",
        "[clusters.other]\nbootstrap.serves = 'b:1'",
        "[clusters.other.topics]\nall = 1",
    ] {
        assert_eq!(reload(before, ""), ["etl", "-"], "{before}");
    }
}

#[test]
fn an_archive_needs_a_plain_url_and_options_that_fit_it() {
    assert_lines_refused(
        Scope::Cluster,
        &[
            ("archive.url = 'lake/kafka'", "s3://BUCKET/PREFIX"),
            ("archive.url = 'file://lake'", "file:///FOLDER"),
            (
                "archive.url = 's3://key:hunter2@lake'",
                "s3://BUCKET/PREFIX",
            ),
            ("archive.url = 's3://lake/a/../b'", "a plain path"),
            (
                "archive.options.secret.access.key = 'hunter2'",
                "needs `archive.url`",
            ),
        ],
    );
    assert_lines_refused(Scope::Topic, &[("archive.enable = true", "`archive.url`")]);
    let mixed = "archive.url = 's3://lake'\narchive.options.account.key = 'hunter2'";
    assert_refused(&file_with(Scope::Cluster, mixed), &["only for", "az://"]);

    let config = config(Scope::Cluster, "archive.url = 'S3://lake/Kafka/'");
    assert_eq!(
        config.clusters["kafka"].archive.as_ref().unwrap().url,
        "s3://lake/Kafka"
    );
}
