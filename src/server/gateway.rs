//! Starts a gateway, and stops it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::controller::{Controller, SetLogLevel};
use super::endpoint::Endpoint;
use super::limit::ConnectionLimit;
use super::listener;
use super::metrics::Metrics;
use super::readiness::Readiness;
use super::reload::{Reloader, check_schema_files};
use super::router::Router;
use crate::auth::{IdentityProvider, Providers, SignOnError, Users};
use crate::config::{Address, Config, Role};
use crate::console::Console;
use crate::iceberg::Catalog;
use crate::kafka::CredentialProvider;
use crate::store::{self, OpenError, Store};
use crate::{registry, s3};

/// How long requests in hand may take to end once the gateway is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(5);

/// A gateway that is serving. Dropping it stops it at once; [`Gateway::shutdown`] stops it cleanly.
///
/// ```no_run
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let gateway = sakia::Gateway::start(sakia::Config::from_file("sakia.toml")?).await?;
/// println!("serving on {:?}", gateway.addresses());
/// tokio::signal::ctrl_c().await?;
/// gateway.shutdown().await;
/// # Ok(())
/// # }
/// ```
pub struct Gateway {
    addresses: Vec<SocketAddr>,
    /// Where to point a client.
    pub(crate) data_url: String,
    /// Each task ends once `draining` has fired and its work in hand is done.
    tasks: JoinSet<()>,
    draining: CancellationToken,
    store: Arc<Store>,
}

impl Gateway {
    /// Starts a gateway that needs nothing but its settings. See [`GatewayBuilder::start`].
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::builder(config).start().await
    }

    /// For a gateway that needs more than settings can say.
    pub fn builder(config: Config) -> GatewayBuilder {
        GatewayBuilder::new(config)
    }

    /// Where the listeners are bound, in the order of the `listeners` setting.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Stops accepting, gives the requests in hand a few seconds to end, and saves the index.
    pub async fn shutdown(mut self) {
        self.draining.cancel();
        let drained = async { while self.tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(DRAIN_TIME, drained).await.is_err() {
            tracing::warn!("cutting off the requests that are still running");
            self.tasks.shutdown().await;
        }
        self.store.close();
        self.store.closed().await;
    }

    /// Runs `work`, which has nothing to finish, until the gateway stops.
    fn keep_running(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let draining = self.draining.clone();
        self.tasks
            .spawn(async move { draining.run_until_cancelled(work).await.unwrap_or(()) });
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.store.close();
    }
}

/// A gateway that is not yet started. [`Gateway::builder`] makes one.
#[must_use]
pub struct GatewayBuilder {
    config: Config,
    providers: Providers,
    set_log_level: Option<SetLogLevel>,
}

impl GatewayBuilder {
    fn new(config: Config) -> Self {
        Self {
            config,
            providers: Providers::new(),
            set_log_level: None,
        }
    }

    /// Asks `provider` for the Kafka logins of those users of `cluster` who have none of their own, in place of any
    /// provider in the settings.
    pub fn credential_provider(
        mut self,
        cluster: impl Into<String>,
        provider: impl CredentialProvider + 'static,
    ) -> Self {
        self.providers.insert(cluster.into(), Arc::new(provider));
        self
    }

    /// Only whoever set up the log can change its level.
    pub(crate) fn log_level_control(self, set_log_level: SetLogLevel) -> Self {
        Self {
            set_log_level: Some(set_log_level),
            ..self
        }
    }

    /// Binds every listener and opens the state folder. It asks only whether each
    /// `index.topic` and each archive's store is fit for use, and those need not answer.
    ///
    /// The gateway logs through `tracing`. Keep the target `s3s` off: at debug level it prints valid signatures.
    pub async fn start(self) -> Result<Gateway, StartError> {
        self.check()?;
        let Self {
            config,
            providers,
            set_log_level,
        } = self;
        let (mut sockets, mut addresses, mut endpoints) = (Vec::new(), Vec::new(), Vec::new());
        for listener in &config.listeners {
            let unbound = |cause| Cause::Bind {
                address: listener.bind.clone(),
                cause,
            };
            let socket = TcpListener::bind(listener.bind.to_string())
                .await
                .map_err(unbound)?;
            let address = socket.local_addr().map_err(unbound)?;
            endpoints.push(Arc::new(Endpoint::new(listener, address.port())));
            addresses.push(address);
            sockets.push(socket);
        }

        let store = Store::open(&config).await.map_err(Cause::State)?;
        let mut gateway = Gateway {
            addresses,
            data_url: endpoints
                .iter()
                .find(|endpoint| endpoint.role == Role::Data)
                .map(|endpoint| endpoint.url_from_this_machine())
                .unwrap_or_default(),
            tasks: JoinSet::new(),
            draining: CancellationToken::new(),
            store,
        };
        let users =
            Arc::new(Users::new(&config, &gateway.store, providers).map_err(Cause::Registry)?);
        let provider = (config.oidc.as_ref())
            .map(|it| IdentityProvider::new(it, config.request_timeout).map(Arc::new));
        let provider = provider.transpose().map_err(Cause::SignOn)?;
        let failed_reloads = Counter::default();
        if let Some(file) = &config.file {
            let reloader = Reloader {
                file: file.clone(),
                clusters: config.clusters.clone(),
                users: Arc::clone(&users),
                endpoints: endpoints.clone(),
                failures: failed_reloads.clone(),
            };
            gateway.keep_running(Arc::new(reloader).follow());
        }

        let archiver = gateway
            .store
            .archiver(&config)
            .await
            .map_err(Cause::State)?;
        let indexer = gateway.store.indexer(&config);
        indexer.follow(&config).map_err(Cause::Follow)?;

        let router = Arc::new(Router {
            s3: s3::Service::new(Arc::clone(&users), config.s3_domain.clone()),
            catalog: Catalog {
                provider: provider.clone(),
                users: Arc::clone(&users),
            },
            console: Console {
                provider,
                users: Arc::clone(&users),
            },
            controller: Controller {
                indexer,
                archiver,
                users,
                endpoints: endpoints.clone(),
                readiness: Readiness::new(&config),
                set_log_level,
            },
            metrics: Metrics::new(
                &gateway.store.counters,
                failed_reloads,
                endpoints.iter().map(|endpoint| &*endpoint.name),
            ),
            failure_delay: config.failed_authentication_delay,
        });
        // The two roles have separate limits, so that a gateway that is full can still be probed and watched.
        let [data_limit, controller_limit] = [config.max_connections; 2].map(ConnectionLimit::new);
        for (socket, endpoint) in sockets.into_iter().zip(endpoints) {
            let limit = match endpoint.role {
                Role::Data => data_limit.clone(),
                Role::Controller => controller_limit.clone(),
            };
            gateway.tasks.spawn(listener::serve(
                socket,
                limit,
                endpoint,
                Arc::clone(&router),
                gateway.draining.clone(),
            ));
        }
        Ok(gateway)
    }

    /// Checks what `config` cannot, since it knows neither schema languages nor the providers that are given in code.
    fn check(&self) -> Result<(), Cause> {
        for cluster in self.config.clusters.values() {
            check_schema_files(&cluster.topic_rules()).map_err(Cause::SchemaFile)?;
        }
        let is_idle = |name: &&String| {
            !self
                .config
                .clusters
                .get(*name)
                .is_some_and(|cluster| cluster.uses_sasl)
        };
        self.providers
            .keys()
            .find(is_idle)
            .map_or(Ok(()), |name| Err(Cause::IdleProvider(name.clone())))
    }
}

/// Why a gateway could not start. Its message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(Cause);

impl From<Cause> for StartError {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "cannot listen on {address}: {cause}; free the port, or choose another with --listen or listeners"
    )]
    Bind { address: Address, cause: io::Error },
    #[error("{0}")]
    SchemaFile(String),
    #[error(
        "a credential provider is given for {0:?}, but no cluster of that name has a SASL `security.protocol`"
    )]
    IdleProvider(String),
    #[error("`index.follow` is set, but {0}")]
    Follow(store::Error),
    #[error(transparent)]
    State(OpenError),
    #[error(transparent)]
    Registry(registry::Error),
    #[error(transparent)]
    SignOn(SignOnError),
}
