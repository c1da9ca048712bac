//! A real Apache Kafka broker on loopback, in a temporary folder. `scripts/test` installs it, and
//! sets `KAFKA_JARS`.

use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Process, eventually, free_port};

/// Any 16 bytes in base64 will do.
const CLUSTER_ID: &str = "c2xhYnNjb3V0LXRlc3RzLg";

pub struct Broker {
    /// Takes plain connections from anyone.
    pub address: String,
    /// Takes only TLS, with the SCRAM login of [`Self::USER`].
    pub secure_address: String,
    process: Option<Process>,
    folder: TempDir,
}

impl Broker {
    pub const USER: &str = "scout";
    pub const PASSWORD: &str = "kafka-password";

    pub async fn start() -> Self {
        let [address, secure_address, controller] =
            std::array::from_fn(|_| format!("127.0.0.1:{}", free_port()));
        let mut broker = Self {
            address,
            secure_address,
            process: None,
            folder: TempDir::new().unwrap(),
        };
        broker.write_files(&controller);
        let login = format!(
            "SCRAM-SHA-512=[name={},password={}]",
            Self::USER,
            Self::PASSWORD
        );
        let mut format = broker.java("kafka.tools.StorageTool");
        format.args([
            "format",
            "-t",
            CLUSTER_ID,
            "-c",
            "server.properties",
            "--add-scram",
            &login,
        ]);
        Process::of(&mut format).finish().await.succeeded();
        broker.restart().await;
        broker
    }

    fn write_files(&self, controller: &str) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let certificate = identity.cert.pem();
        std::fs::write(self.certificate(), &certificate).unwrap();
        std::fs::write(
            self.folder.path().join("keystore.pem"),
            identity.signing_key.serialize_pem() + &certificate,
        )
        .unwrap();
        let listeners = format!(
            "PLAINTEXT://{},SASL_SSL://{}",
            self.address, self.secure_address
        );
        let settings = format!(
            "process.roles=broker,controller
             node.id=1
             controller.quorum.voters=1@{controller}
             controller.listener.names=CONTROLLER
             listeners={listeners},CONTROLLER://{controller}
             advertised.listeners={listeners}
             \
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:\
             PLAINTEXT
             sasl.enabled.mechanisms=SCRAM-SHA-512
             \
             listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.\
             security.scram.ScramLoginModule required;
             ssl.keystore.type=PEM
             ssl.keystore.location=keystore.pem
             log.dirs=data
             log.cleaner.dedupe.buffer.size=2097152
             offsets.topic.replication.factor=1
             offsets.topic.num.partitions=1
             group.initial.rebalance.delay.ms=0"
        );
        std::fs::write(self.folder.path().join("server.properties"), settings).unwrap();
    }

    /// The broker's own, which is also its authority.
    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate.pem")
    }

    fn java(&self, class: &str) -> Command {
        let jars =
            std::env::var("KAFKA_JARS").expect("no KAFKA_JARS: run the tests with scripts/test");
        let mut command = Command::new("java");
        // A small heap and the quick compiler alone halve its start.
        command.args(["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
        command
            .args(["-cp", &format!("{jars}/*"), class])
            .current_dir(&self.folder);
        command
    }

    /// After a SIGKILL, if it is running.
    pub async fn restart(&mut self) {
        self.process = None;
        let mut process = Process::of(self.java("kafka.Kafka").arg("server.properties"));
        eventually("the broker", async || {
            assert!(process.is_running(), "it exited");
            process.log().contains("Kafka Server started")
        })
        .await;
        self.process = Some(process);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn client(&self) -> rdkafka::ClientConfig {
        let mut config = rdkafka::ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    /// The first `count` payloads of a topic with one partition.
    pub async fn read(&self, topic: &str, count: usize) -> Vec<String> {
        use rdkafka::{
            Message,
            consumer::{Consumer, StreamConsumer},
        };
        let consumer: StreamConsumer = self
            .client()
            .set("group.id", "outsider")
            .set("enable.auto.commit", "false")
            .create()
            .unwrap();
        let mut partitions = rdkafka::TopicPartitionList::new();
        partitions
            .add_partition_offset(topic, 0, rdkafka::Offset::Beginning)
            .unwrap();
        consumer.assign(&partitions).unwrap();
        let mut payloads = Vec::new();
        while payloads.len() < count {
            let message = tokio::time::timeout(super::PATIENCE, consumer.recv())
                .await
                .unwrap()
                .unwrap();
            payloads.push(String::from_utf8_lossy(message.payload().unwrap()).into());
        }
        payloads
    }
}
