//! A site whose roles are separate processes.

use super::{Broker, Postgres, Process, Site, eventually, free_port};

pub struct Cluster {
    pub site: Site,
    pub postgres: Postgres,
    pub broker: Broker,
}

pub struct Replica {
    pub process: Process,
    pub role: &'static str,
    pub port: u16,
}

impl Replica {
    pub fn spawn(site: &Site, role: &'static str, hook_port: u16) -> Self {
        let port = free_port();
        let listen = format!("127.0.0.1:{port}");
        let hook = format!("127.0.0.1:{hook_port}");
        let arguments = [
            "run",
            "--role",
            role,
            "--listen",
            &listen,
            "--webhook-listen",
            &hook,
        ];
        let process = site.spawn(&arguments);
        Self {
            process,
            role,
            port,
        }
    }
}

impl Cluster {
    pub async fn around(mut site: Site) -> Self {
        let (postgres, broker) = tokio::join!(Postgres::start(), Broker::start());
        site.configure(&format!(
            "database = '{}'\nkafka.brokers = '{}'",
            postgres.url, broker.address
        ));
        Self {
            site,
            postgres,
            broker,
        }
    }

    /// Starts them all at once. The first ingest replica gets the site's own webhook port.
    pub async fn start<const N: usize>(&self, roles: [&'static str; N]) -> [Replica; N] {
        let mut has_ingest = false;
        let mut replicas = roles.map(|role| {
            if role == "ingest" && !has_ingest {
                has_ingest = true;
                return Replica::spawn(&self.site, role, self.site.hook_port);
            }
            Replica::spawn(&self.site, role, free_port())
        });
        for replica in &mut replicas {
            eventually(replica.role, async || {
                assert!(
                    replica.process.is_running(),
                    "it exited: {}",
                    replica.process.log()
                );
                self.site
                    .get_at(replica.port, "/readyz")
                    .await
                    .is_some_and(|(status, _)| status == 200)
            })
            .await;
        }
        replicas
    }

    pub async fn metric(&self, replica: &Replica, series: &str) -> f64 {
        self.site
            .metric_at(replica.port, series)
            .await
            .unwrap_or_default()
    }
}
