//! A bound listener, and the URL under which clients are told of it.

use std::sync::Arc;

use http::HeaderMap;
use http::header::HOST;
use http::uri::Authority;
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;

use crate::config::{Address, Identity, Listener, Role};

pub(super) struct Endpoint {
    pub name: String,
    pub role: Role,
    tls: Option<RwLock<(Identity, TlsAcceptor)>>,
    is_advertised_as_tls: bool,
    /// The advertised address, or else the bound one.
    address: Address,
}

impl Endpoint {
    pub fn new(listener: &Listener, bound_port: u16) -> Self {
        let bound = Address {
            port: bound_port,
            ..listener.bind.clone()
        };
        Self {
            name: listener.name.clone(),
            role: listener.role,
            tls: (listener.identity.as_ref()).map(|it| RwLock::new((it.clone(), acceptor(it)))),
            is_advertised_as_tls: listener.is_advertised_as_tls,
            address: listener.advertised.clone().unwrap_or(bound),
        }
    }

    pub fn tls(&self) -> Option<TlsAcceptor> {
        Some(self.tls.as_ref()?.read().1.clone())
    }

    /// Tells whether that changed anything. Open connections go on as they began.
    pub fn replace_identity(&self, identity: &Identity) -> bool {
        let Some(tls) = self.tls.as_ref().filter(|it| it.read().0 != *identity) else {
            return false;
        };
        *tls.write() = (identity.clone(), acceptor(identity));
        true
    }

    pub fn url_from_this_machine(&self) -> String {
        let used = format!("localhost:{}", self.address.port).parse();
        self.url(self, &used.into_iter().map(|host| (HOST, host)).collect())
    }

    /// This listener's URL, with no slash at its end, for a client whose request came in on `arrival` with these
    /// headers.
    pub fn url(&self, arrival: &Self, headers: &HeaderMap) -> String {
        let scheme = if self.is_advertised_as_tls {
            "https"
        } else {
            "http"
        };
        let used = headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok());
        match used.filter(|used| self.address.is_wildcard() && !used.as_str().contains('@')) {
            // The client has just reached this very listener that way, perhaps through a forwarded port.
            Some(used) if arrival.name == self.name => format!("{scheme}://{used}"),
            Some(used) => format!("{scheme}://{}:{}", used.host(), self.address.port),
            None => format!("{scheme}://{}", self.address),
        }
    }
}

fn acceptor(identity: &Identity) -> TlsAcceptor {
    Arc::new(identity.server_config()).into()
}

#[cfg(test)]
mod tests {
    use url::Host;

    use super::*;

    fn endpoint(name: &str, bind: &str, advertised: Option<&str>) -> Endpoint {
        let address = |host, port| Address {
            host: Host::parse(host).unwrap(),
            port,
        };
        let listener = Listener {
            name: name.into(),
            role: Role::Data,
            bind: address(bind, 0),
            advertised: advertised.map(|host| address(host, 443)),
            identity: None,
            is_advertised_as_tls: false,
        };
        Endpoint::new(&listener, 9000)
    }

    #[test]
    fn a_listener_is_told_as_advertised_or_else_as_bound_or_else_as_reached() {
        let headers = HeaderMap::from_iter([(HOST, "used.example:1".parse().unwrap())]);
        let arrival = endpoint("A", "[::]", None);
        for (listener, url) in [
            (
                endpoint("A", "0.0.0.0", Some("lake.invalid")),
                "http://lake.invalid:443",
            ),
            (endpoint("A", "[::1]", None), "http://[::1]:9000"),
            (endpoint("A", "0.0.0.0", None), "http://used.example:1"),
            (endpoint("B", "0.0.0.0", None), "http://used.example:9000"),
        ] {
            assert_eq!(listener.url(&arrival, &headers), url);
        }
    }
}
