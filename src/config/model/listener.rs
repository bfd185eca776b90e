//! The addresses that the gateway binds, and those that it tells clients instead.

use std::collections::HashSet;
use std::net::IpAddr;

use url::Host;

use super::tls::Identity;
use crate::config::error::ConfigError;
use crate::config::source::parse::{self, Parsed};
use crate::config::source::{KEYSTORE, Table};

const BOUND: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const CONTROLLERS: &str = "controller.listener.names";
const PROTOCOLS: &str = "listener.security.protocol.map";
const ADVERTISED_PROTOCOLS: &str = "advertised.listener.security.protocol.map";

const DEFAULT: &str = "S3://127.0.0.1:9000";

#[derive(Clone, Debug)]
pub(crate) struct Listener {
    /// In upper case, as in Kafka.
    pub(crate) name: String,
    pub(crate) role: Role,
    /// Port 0 lets the system choose.
    pub(crate) bind: Address,
    /// The address that clients are told. The gateway never binds or resolves it.
    pub(crate) advertised: Option<Address>,
    /// The listener speaks HTTPS if it has an identity.
    pub(crate) identity: Option<Identity>,
    /// It differs from that where a balancer ends TLS.
    pub(crate) is_advertised_as_tls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Data,
    Controller,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Address {
    pub(crate) fn is_wildcard(&self) -> bool {
        match self.host {
            Host::Ipv4(ip) => ip.is_unspecified(),
            Host::Ipv6(ip) => IpAddr::V6(ip).to_canonical().is_unspecified(),
            Host::Domain(_) => false,
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub(in crate::config) fn read(gateway: &Table) -> Result<Vec<Listener>, ConfigError> {
    let bound = gateway.list(BOUND, named_address)?;
    let bound = bound.unwrap_or_else(|| named_address(DEFAULT).into_iter().collect());
    let advertised = gateway
        .list(ADVERTISED, advertised_address)?
        .unwrap_or_default();
    let controllers = gateway.list(CONTROLLERS, name)?.unwrap_or_default();
    let protocols = gateway.list(PROTOCOLS, protocol)?.unwrap_or_default();
    let advertised_protocols = gateway
        .list(ADVERTISED_PROTOCOLS, protocol)?
        .unwrap_or_default();
    let identity = Identity::from_pem_file(gateway, KEYSTORE)?;

    let known: Vec<_> = bound.iter().map(|(name, _)| name).collect();
    check_names(gateway, BOUND, &known, known.iter().copied())?;
    check_names(
        gateway,
        ADVERTISED,
        &known,
        advertised.iter().map(|(name, _)| name),
    )?;
    check_names(gateway, CONTROLLERS, &known, &controllers)?;
    for (setting, map) in [
        (PROTOCOLS, &protocols),
        (ADVERTISED_PROTOCOLS, &advertised_protocols),
    ] {
        check_names(gateway, setting, &known, map.iter().map(|(name, _)| name))?;
    }

    let mut listeners = Vec::new();
    for (name, bind) in bound {
        let is_tls = match (value_for(&name, &protocols), name.as_str()) {
            (Some(is_tls), _) => is_tls,
            (None, "SSL") => true,
            (None, "HTTPS" | "SASL_SSL") => {
                let problem = format!(
                    "has the name {name}, which promises TLS; add {name}:SSL to `{PROTOCOLS}`"
                );
                return Err(gateway.error(BOUND, problem));
            }
            (None, _) => false,
        };
        if is_tls && identity.is_none() {
            let problem = format!(
                "makes {name} an SSL listener; set `{KEYSTORE}` to a PEM file with its key and chain"
            );
            return Err(gateway.error(
                if gateway.has(PROTOCOLS) {
                    PROTOCOLS
                } else {
                    BOUND
                },
                problem,
            ));
        }
        let is_advertised_as_tls = value_for(&name, &advertised_protocols).unwrap_or(is_tls);
        if is_advertised_as_tls != is_tls
            && !bind.is_wildcard()
            && value_for(&name, &advertised).is_none()
        {
            let problem = format!(
                "would send clients to {name} itself in another protocol than its own; give the balancer's address in `{ADVERTISED}`"
            );
            return Err(gateway.error(ADVERTISED_PROTOCOLS, problem));
        }
        listeners.push(Listener {
            is_advertised_as_tls,
            role: if controllers.contains(&name) {
                Role::Controller
            } else {
                Role::Data
            },
            advertised: value_for(&name, &advertised),
            identity: identity.clone().filter(|_| is_tls),
            name,
            bind,
        });
    }
    check_together(gateway, &listeners, identity.is_some())?;
    Ok(listeners)
}

/// Puts one listener at `address` in the place of all that have `role`.
pub(in crate::config) fn replace(
    gateway: &mut Table,
    role: Role,
    address: &str,
    flag: &str,
) -> Result<(), ConfigError> {
    let controllers = gateway.list(CONTROLLERS, name)?.unwrap_or_default();
    let bound = gateway.list(BOUND, |text| Ok((named_address(text)?.0, text.to_owned())))?;
    let bound = bound.unwrap_or_else(|| vec![("S3".to_owned(), DEFAULT.to_owned())]);
    let replaced = |name: &String| match role {
        Role::Data => !controllers.contains(name),
        Role::Controller => controllers.contains(name) || name == "CONTROLLER",
    };
    let mut texts: Vec<_> = bound
        .into_iter()
        .filter(|(name, _)| !replaced(name))
        .map(|(_, text)| text)
        .collect();
    match role {
        Role::Data => texts.insert(0, format!("S3://{address}")),
        Role::Controller => {
            texts.push(format!("CONTROLLER://{address}"));
            gateway.set(CONTROLLERS, "CONTROLLER", flag);
        }
    }
    gateway.set(BOUND, &texts.join(","), flag);
    // The list is checked now, so that a fault is blamed on this flag and not on a later one.
    gateway.list(BOUND, named_address).map(drop)
}

fn check_names<'a>(
    gateway: &Table,
    setting: &str,
    known: &[&String],
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), ConfigError> {
    let mut seen = HashSet::new();
    for name in names {
        if !known.contains(&name) {
            return Err(gateway.error(
                setting,
                format!("names {name}, which is not in `{BOUND}`; add it there, or remove it"),
            ));
        }
        if !seen.insert(name) {
            return Err(gateway.error(setting, format!("has a name twice; give {name} once")));
        }
    }
    Ok(())
}

fn check_together(
    gateway: &Table,
    listeners: &[Listener],
    has_keystore: bool,
) -> Result<(), ConfigError> {
    let (mut bound, mut advertised) = (HashSet::new(), HashSet::new());
    let (setting, problem) = if listeners.is_empty() {
        (BOUND, "is empty; name one, such as S3://127.0.0.1:9000")
    } else if listeners
        .iter()
        .all(|listener| listener.role == Role::Controller)
    {
        (
            CONTROLLERS,
            "names every listener, which leaves none for data; add one to `listeners`",
        )
    } else if !listeners
        .iter()
        .all(|listener| listener.bind.port == 0 || bound.insert(&listener.bind))
    {
        (
            BOUND,
            "has an address twice; give each listener its own port",
        )
    } else if !listeners
        .iter()
        .flat_map(|listener| &listener.advertised)
        .all(|address| advertised.insert(address))
    {
        (
            ADVERTISED,
            "has an address twice; give each listener its own port",
        )
    } else if has_keystore && listeners.iter().all(|listener| listener.identity.is_none()) {
        (
            KEYSTORE,
            "is set, but no listener uses it; add NAME:SSL to `listener.security.protocol.map`",
        )
    } else {
        return Ok(());
    };
    Err(gateway.error(setting, problem))
}

fn value_for<T: Clone>(name: &str, pairs: &[(String, T)]) -> Option<T> {
    pairs
        .iter()
        .find(|(other, _)| other == name)
        .map(|(_, value)| value.clone())
}

fn name(text: &str) -> Parsed<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if text.is_empty() || !text.chars().all(allowed) {
        return Err(
            "takes listener names of letters, digits, `_` and `-`, such as CONTROLLER".into(),
        );
    }
    Ok(text.to_ascii_uppercase())
}

fn named_address(text: &str) -> Parsed<(String, Address)> {
    let (listener, address) = text
        .split_once("://")
        .ok_or("takes NAME://HOST:PORT, such as S3://127.0.0.1:9000")?;
    // As in Kafka, no host means every interface.
    let wildcard = if address.starts_with(':') {
        "0.0.0.0"
    } else {
        ""
    };
    let (host, port) = parse::host_and_port(&format!("{wildcard}{address}"))
        .ok_or("needs each address as HOST:PORT, such as 127.0.0.1:9000 or [::1]:9000")?;
    Ok((name(listener)?, Address { host, port }))
}

fn advertised_address(text: &str) -> Parsed<(String, Address)> {
    let (name, address) = named_address(text)?;
    if address.is_wildcard() || address.port == 0 {
        return Err(format!(
            "has a wildcard or port 0 for {name}; give the host and port that clients connect to"
        ));
    }
    Ok((name, address))
}

/// A listener's name, and whether it speaks TLS.
fn protocol(text: &str) -> Parsed<(String, bool)> {
    let malformed = || "takes NAME:PLAINTEXT or NAME:SSL, such as S3:SSL".to_owned();
    let (listener, protocol) = text.split_once(':').ok_or_else(malformed)?;
    let is_tls = parse::one_of(&[("PLAINTEXT", false), ("SSL", true)])(protocol.trim());
    Ok((name(listener.trim())?, is_tls.map_err(|_| malformed())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn listeners(lines: &str) -> Result<Vec<Listener>, String> {
        let rest = "clusters.k.bootstrap.servers = 'b:1'\nusers.u = { access.key = 'u', secret.key = 's' }";
        let config = Config::from_toml(&format!("{lines}\n{rest}"));
        config
            .map(|config| config.listeners)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn names_match_in_any_case_and_an_unnamed_listener_is_not_advertised() {
        let lines = "listeners = 's3://:9000, Ctl://[::1]:9001'
                     advertised.listeners = 'CTL://bastion.invalid:19001'
                     controller.listener.names = 'ctl'";
        let found: Vec<_> = (listeners(lines).unwrap().into_iter())
            .map(|l| {
                (
                    l.name,
                    l.role,
                    l.bind.to_string(),
                    l.advertised.map(|address| address.to_string()),
                )
            })
            .collect();
        let expected = [
            ("S3".into(), Role::Data, "0.0.0.0:9000".into(), None),
            (
                "CTL".into(),
                Role::Controller,
                "[::1]:9001".into(),
                Some("bastion.invalid:19001".into()),
            ),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn each_contradiction_is_refused_on_its_line() {
        for (line, problem) in [
            ("advertised.listeners = 'A://0.0.0.0:1'", "wildcard"),
            ("advertised.listeners = 'A://[::]:1'", "wildcard"),
            ("advertised.listeners = 'A://:1'", "wildcard"),
            ("advertised.listeners = 'A://h:0'", "port 0"),
            (
                "advertised.listeners = 'C://h:1'",
                "names C, which is not in `listeners`",
            ),
            ("advertised.listeners = 'A://h:1,a://h:2'", "name twice"),
            ("advertised.listeners = 'A://h:1,B://h:1'", "address twice"),
            (
                "controller.listener.names = 'C'",
                "names C, which is not in `listeners`",
            ),
            (
                "advertised.listener.security.protocol.map = 'C:SSL'",
                "names C, which is not in `listeners`",
            ),
            ("controller.listener.names = 'A,B'", "none for data"),
            (
                "listener.security.protocol.map = 'C:SSL'",
                "names C, which is not in `listeners`",
            ),
            (
                "listener.security.protocol.map = 'A:SASL_SSL'",
                "NAME:PLAINTEXT or NAME:SSL",
            ),
            (
                "listener.security.protocol.map = 'A:SSL'",
                "ssl.keystore.location",
            ),
            (
                "connection.failed.authentication.delay.ms = 30000",
                "below `request.timeout.ms`",
            ),
        ] {
            let error = listeners(&format!("listeners = 'A://:1,B://:2'\n{line}")).unwrap_err();
            assert!(
                error.contains("line 2") && error.contains(problem),
                "{line}: {error}"
            );
        }
    }
}
