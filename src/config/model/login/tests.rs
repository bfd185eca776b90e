use std::fs;

use super::*;
use crate::config::error::ConfigError;
use crate::config::loader::Config;
use crate::config::reload::Reload;

const SASL: &str = "bootstrap.servers = 'b:1'\nsecurity.protocol = 'SASL_PLAINTEXT'";
const FILE: &str = "properties.file = 'client.properties'";
const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const OAUTH: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

/// A folder of settings, with a key and its certificate.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let made = rcgen::generate_simple_self_signed(["b".to_owned()]).unwrap();
        folder.write("user.crt", &made.cert.pem());
        folder.write("user.key", &made.signing_key.serialize_pem());
        folder
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn config(&self, cluster: &str, user: &str, properties: &str) -> Result<Config, ConfigError> {
        self.write("client.properties", properties);
        let keys = "access.key = 'etl'\nsecret.key = 'hunter2'";
        let text = format!("[clusters.k]\n{cluster}\n[users.etl]\n{user}\n{keys}");
        let config = Config::from_file(self.write("sakia.toml", &text));
        assert!(!format!("{config:?}").contains("hunter2"), "{config:?}");
        config
    }
}

fn config(cluster: &str, user: &str, properties: &str) -> Config {
    Folder::new().config(cluster, user, properties).unwrap()
}

#[track_caller]
fn assert_refused(cluster: &str, user: &str, properties: &str, expected: &str) {
    let error = Folder::new().config(cluster, user, properties).unwrap_err();
    assert!(
        error.to_string().contains(expected),
        "no {expected:?} in: {error}"
    );
}

fn password(username: &str, secret: &str) -> Option<Password> {
    Some(Password {
        username: username.into(),
        secret: secret.into(),
    })
}

#[test]
fn a_hosted_clusters_file_works_in_both_flavours() {
    let java = format!(
        "sasl.jaas.config={PLAIN}   username='KEY' \\\n   password='hunter2+/é';\nsasl.mechanism=PLAIN"
    );
    let librdkafka = "sasl.mechanisms=PLAIN\nsasl.username=KEY\nsasl.password = hunter2+/é  ";
    for login in [&java, librdkafka, &format!("{java}\n{librdkafka}")] {
        let text = format!(
            "# Saved in C:\\users\nbootstrap.servers=pkc-1.example.com:9092\n\
             security.protocol=SASL_SSL\n{login}\nclient.dns.lookup=use_all_dns_ips\nacks=all\n\
             schema.registry.url=https://psrc-1.example.com\n\
             basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=SR:hunter2\n\
             credential.command=never"
        );
        for text in [&text, &text.replace('\n', "\r\n")] {
            let cluster = &config(FILE, "", text).clusters["k"];
            assert_eq!(cluster.bootstrap_servers, ["pkc-1.example.com:9092"]);
            assert_eq!(cluster.login.password, password("KEY", "hunter2+/é"));
            assert!(cluster.uses_sasl && cluster.trust.is_some());
            assert!(
                cluster.registry.as_ref().unwrap().login.is_some() && cluster.provider.is_none()
            );
        }
    }
}

#[test]
fn amazon_msks_files_work_unchanged() {
    let amazon = "software.amazon.msk.auth.iam";
    let role = r#"awsRoleArn="arn:aws:iam::123456789012:role/etl" awsStsRegion="us-east-1""#;
    for login in [
        format!(
            "sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config={amazon}.IAMLoginModule required {role} awsDebugCreds=true;\n\
             sasl.client.callback.handler.class={amazon}.IAMClientCallbackHandler"
        ),
        format!(
            "sasl.mechanism=OAUTHBEARER\nsasl.jaas.config={OAUTH} {role};\n\
             sasl.login.callback.handler.class={amazon}.IAMOAuthBearerLoginCallbackHandler\n\
             sasl.client.callback.handler.class={amazon}.IAMOAuthBearerLoginCallbackHandler"
        ),
    ] {
        let text = format!("bootstrap.servers=b:9098\nsecurity.protocol=SASL_SSL\n{login}");
        let Mechanism::MskIam(aws) = &config(FILE, "", &text).clusters["k"].login.mechanism else {
            panic!("{login}");
        };
        let role = aws.role.as_ref().unwrap();
        assert_eq!(role.arn, "arn:aws:iam::123456789012:role/etl");
        assert_eq!(role.sts_region.as_deref(), Some("us-east-1"));
    }
}

#[cfg(feature = "kerberos")]
#[test]
fn kerberos_needs_a_keytab_that_can_be_read() {
    let module = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required";
    for (options, expected) in [
        ("useTicketCache=true", "uses no ticket cache"),
        (r#"principal="etl@A""#, "needs `sasl.kerberos.keytab`"),
        (r#"principal="etl@A" keyTab="absent""#, "cannot be read"),
    ] {
        assert_refused(SASL, FILE, &format!("{module} {options};"), expected);
    }
}

#[cfg(not(feature = "kerberos"))]
#[test]
fn a_build_without_kerberos_names_the_one_that_has_it() {
    let module = "sasl.jaas.config=a.Krb5LoginModule required;";
    for properties in ["sasl.mechanism=GSSAPI", module] {
        assert_refused(SASL, FILE, properties, "`--features kerberos`");
    }
}

#[test]
fn a_password_keeps_its_quotes_commas_and_backslashes() {
    let expected = password("u", r#"hunter2",\${x}"#);
    for text in [
        &format!(r#"sasl.jaas.config={PLAIN} username="u" password="hunter2\\",\\\\${{x}}";"#),
        "sasl.username=u\nsasl.password=hunter2\",\\\\${x}",
    ] {
        assert_eq!(config(SASL, FILE, text).users[0].login.password, expected);
    }
    let text = "config.providers=env\nsasl.username=${env:CARGO_PKG_NAME}\nsasl.password=p";
    assert_eq!(
        config(SASL, FILE, text).users[0].login.password,
        password("sakia", "p")
    );
}

#[test]
fn every_spelling_of_oauth_gives_the_same_login() {
    let url = "sasl.oauthbearer.token.endpoint.url=https://idp/token";
    let rest = "sasl.oauthbearer.scope=a b\nsasl.oauthbearer.extensions=pool=p-1\nhttps.ca.location=user.crt";
    let folder = Folder::new();
    let logins = [
        format!(
            "{url}\nsasl.login.connect.timeout.ms=15000\nsasl.jaas.config={OAUTH} clientId='id' \
             clientSecret='hunter2' scope='a b' extension_pool='p-1' \
             ssl.truststore.location='user.crt' ssl.truststore.type=PEM;"
        ),
        format!(
            "sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
             sasl.jaas.config={OAUTH} oauth.client.id='id' oauth.client.secret='hunter2' \
             oauth.token.endpoint.uri='https://idp/token' oauth.scope='a b' \
             oauth.sasl.extension.pool='p-1' oauth.ssl.truststore.location='user.crt' \
             oauth.ssl.truststore.type='PEM';"
        ),
        format!(
            "{url}\n{rest}\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=id\n\
             sasl.oauthbearer.client.secret=hunter2"
        ),
        format!(
            "{url}\n{rest}\nsasl.jaas.config={OAUTH};\n\
             sasl.oauthbearer.client.credentials.client.id=id\n\
             sasl.oauthbearer.client.credentials.client.secret=hunter2"
        ),
    ]
    .map(|text| {
        let text = format!("sasl.mechanism=OAUTHBEARER\n{text}");
        let config = folder.config(&format!("{SASL}\n{FILE}"), "", &text).unwrap();
        assert_eq!(config.users[0].login.mechanism, config.clusters["k"].login.mechanism);
        config.clusters["k"].login.clone()
    });
    assert!(
        logins.iter().all(|login| *login == logins[0]),
        "{logins:#?}"
    );
    assert_eq!(logins[0].password, password("id", "hunter2"));
    let Mechanism::OAuthBearer(endpoint) = &logins[0].mechanism else {
        panic!("{logins:?}");
    };
    assert_eq!(endpoint.url.as_str(), "https://idp/token");
    assert_eq!(endpoint.scope.as_deref(), Some("a b"));
    assert_eq!(endpoint.extensions, [("pool".into(), "p-1".into())]);
}

#[test]
fn every_spelling_of_pem_stores_gives_the_same_login() {
    let folder = Folder::new();
    let inline = |name| {
        let text = fs::read_to_string(folder.0.path().join(name)).unwrap();
        text.trim().replace('\n', " \\\n  ")
    };
    let (key, certificate) = (inline("user.key"), inline("user.crt"));
    let [java, librdkafka] = [
        &format!(
            "ssl.truststore.type=PEM\nssl.truststore.certificates={certificate}\n\
             ssl.keystore.type=PEM\nssl.keystore.key={key}\n\
             ssl.keystore.certificate.chain={certificate}\nssl.enabled.protocols=TLSv1.2,TLSv1.3"
        ),
        "ssl.ca.location=user.crt\nssl.certificate.location=user.crt\nssl.key.location=user.key",
    ]
    .map(|text| {
        let text = format!("bootstrap.servers=b:1\nsecurity.protocol=ssl\n{text}");
        let config = folder.config(FILE, "", &text).unwrap();
        (
            config.clusters["k"].trust.clone(),
            config.users[0].login.identity.clone(),
        )
    });
    assert!(java.0.is_some() && java.1.is_some());
    assert_eq!(java, librdkafka);
}

#[test]
fn the_settings_file_wins_over_a_properties_file() {
    let ours = "sasl.password = 'ours'\nssl.truststore.certificates = '${file:user.crt}'";
    let text = format!(
        "bootstrap.servers=theirs:1\nsecurity.protocol=SASL_SSL\nssl.truststore.location=absent\n\
         ssl.truststore.password=x\nsasl.jaas.config={PLAIN} username=u password=theirs;"
    );
    let config = config(
        &format!("{FILE}\nbootstrap.servers = 'ours:1'\n{ours}"),
        FILE,
        &text,
    );
    assert_eq!(config.clusters["k"].bootstrap_servers, ["ours:1"]);
    assert_eq!(config.clusters["k"].login.password, password("u", "ours"));
    assert_eq!(config.users[0].login.password, password("u", "theirs"));
}

#[test]
fn a_user_inherits_the_mechanism_but_no_password() {
    let cluster = format!(
        "{SASL}\nsasl.mechanism = 'scram-sha-512'\nsasl.username = 'c'\nsasl.password = 'hunter2'"
    );
    let user = &config(&cluster, "", "").users[0];
    assert_eq!(
        (&user.login.mechanism, &user.login.password),
        (&Mechanism::ScramSha512, &None)
    );
    assert!(!user.admin);
    let user = &config(&cluster, "sasl.mechanisms = 'PLAIN'\nadmin = true", "").users[0];
    assert!(user.admin && user.login.mechanism == Mechanism::Plain);
}

#[test]
fn a_command_keeps_its_arguments_whole() {
    let folder = Folder::new();
    let cluster = format!("{SASL}\ncredential.command = ['bin/get', 'a, hunter2', '']");
    let config = folder.config(&cluster, "", "").unwrap();
    let program = folder.0.path().join("bin/get").display().to_string();
    let words = vec![program, "a, hunter2".into(), String::new()];
    assert_eq!(
        config.clusters["k"].provider,
        Some(Provider::Command(words))
    );
}

#[test]
fn a_reload_sees_which_users_changed() {
    let folder = Folder::new();
    let config = folder
        .config(SASL, FILE, "sasl.username=u\nsasl.password=1")
        .unwrap();
    let reload = || {
        Reload::read(config.file.as_ref().unwrap(), &config.clusters, |_| false)
            .unwrap()
            .users
    };
    assert_eq!(reload(), config.users);
    folder.write("client.properties", "sasl.username=u\nsasl.password=2");
    assert_ne!(reload(), config.users);
}

#[test]
fn contradictions_are_refused_with_their_line() {
    let plaintext = "bootstrap.servers = 'b:1'";
    assert_refused(
        plaintext,
        "sasl.password = 'hunter2'",
        "",
        "line 4: `sasl.password` needs the cluster's",
    );
    let command = "credential.command = ['get']";
    assert_refused(
        &format!("{plaintext}\n{command}"),
        "",
        "",
        "line 3: `credential.command` needs",
    );
    for (lines, expected) in [
        (
            &*format!("{command}\ncredential.jaas.file = 'x'"),
            "at odds",
        ),
        ("credential.command = 'get hunter2'", "as a list"),
        ("credential.command = []", "start with a program"),
        ("credential.jaas.file = 'absent'", "cannot be read"),
        ("ssl.truststore.location = 'x'", "SSL or SASL_SSL"),
    ] {
        assert_refused(&format!("{SASL}\n{lines}"), "", "", expected);
    }
    for (line, expected) in [
        (
            "sasl.username = 'u'",
            "`sasl.username` needs `sasl.password`",
        ),
        (
            "sasl.password = 'hunter2'",
            "`sasl.password` needs `sasl.username`",
        ),
        (
            "sasl.aws.region = 'eu-west-1'",
            "`sasl.aws.region` needs `sasl.mechanism` to be AWS_MSK_IAM",
        ),
        (
            "sasl.mechanism = 'OAUTHBEARER'",
            "`sasl.mechanism` needs `sasl.oauthbearer.token",
        ),
        (
            "sasl.oauthbearer.scope = 's'",
            "`sasl.oauthbearer.scope` needs `sasl.mechanism`",
        ),
        (
            "bootstrap.servers = 'b:1'",
            "`bootstrap.servers` is not a setting here",
        ),
        ("properties.file = 'absent'", "`properties.file` names"),
        ("admin = 'yes'", "`admin` must be one of true, false"),
    ] {
        assert_refused(SASL, line, "", &format!("sakia.toml, line 5: {expected}"));
    }
}

#[test]
fn faults_in_a_properties_file_are_refused_with_their_line() {
    let jaas = |text| format!("sasl.jaas.config={text}");
    for (line, expected) in [
        ("ssl.cipher.suites=x".into(), "is not supported"),
        (
            "sasl.pasword=hunter2".into(),
            "did you mean `sasl.password`",
        ),
        ("sasl.password\"hunter2\"".into(), "is not supported"),
        ("sasl.password=\\uhunter2".into(), "write a backslash"),
        (
            "sasl.kerberos.service.name=kafka".into(),
            "needs `sasl.mechanism` to be GSSAPI",
        ),
        ("ssl.enabled.protocols=TLSv1.3".into(), "speaks both"),
        (
            "security.protocol=SASL_SSL".into(),
            "differs from the cluster's",
        ),
        (jaas("a.LdapLoginModule required;"), "not supported"),
        (jaas("a.PlainLoginModule required;"), "holds no login"),
        (
            jaas("a.PlainLoginModule required password='hunter2'"),
            "a `;` must follow",
        ),
        (
            jaas("a.PlainLoginModule required password='hunter2';"),
            "`password` in `sasl.jaas.config` needs",
        ),
        (
            jaas("a.ScramLoginModule required username=u password=hunter2;"),
            "`sasl.mechanism`",
        ),
        (
            jaas("a.ScramLoginModule required tokenauth=true;"),
            "`tokenauth`",
        ),
        (
            format!(
                "sasl.password=hunter2\n{}",
                jaas("a.PlainLoginModule required password=x;")
            ),
            "at odds",
        ),
    ] {
        for expected in ["client.properties, line 2: ", expected] {
            assert_refused(SASL, FILE, &format!("acks=all\n{line}"), expected);
        }
    }
}
