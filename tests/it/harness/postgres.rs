//! A real Postgres on loopback, in a temporary folder. `scripts/test` puts it on the PATH.

use std::{
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};
use sqlx::Connection;
use tempfile::TempDir;

use super::{Process, eventually, free_port};

pub struct Postgres {
    pub url: String,
    process: Option<Process>,
    port: u16,
    folder: TempDir,
}

impl Postgres {
    /// It takes only TLS connections with a password.
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let url = format!("postgres://scout:db-password@127.0.0.1:{port}/postgres?sslmode=require");
        let mut postgres = Self {
            url,
            process: None,
            port,
            folder,
        };
        let files = [
            ("password", "db-password".to_owned()),
            ("server.crt", identity.cert.pem()),
            ("server.key", identity.signing_key.serialize_pem()),
            (
                "hba.conf",
                "hostssl all all 127.0.0.1/32 scram-sha-256".into(),
            ),
        ];
        let owner = Self::account().map(|user| user.uid.as_raw());
        std::os::unix::fs::chown(postgres.folder.path(), owner, None).unwrap();
        for (name, contents) in files {
            let path = postgres.folder.path().join(name);
            std::fs::write(&path, contents).unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(path, owner, None).unwrap();
        }
        let arguments = [
            "-D",
            "data",
            "-U",
            "scout",
            "--pwfile=password",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        ];
        Process::of(postgres.command("initdb").args(arguments))
            .finish()
            .await
            .succeeded();
        postgres.restart().await;
        postgres
    }

    /// Postgres refuses to run as root.
    fn account() -> Option<User> {
        if !Uid::effective().is_root() {
            return None;
        }
        Some(User::from_name("nobody").unwrap().unwrap())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = Self::account() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.current_dir(&self.folder);
        command
    }

    /// SIGKILL, for the server and each of its children.
    pub fn kill(&mut self) {
        let Some(process) = self.process.take() else {
            return;
        };
        let children = Command::new("pgrep")
            .args(["-P", &process.id().to_string()])
            .output()
            .unwrap()
            .stdout;
        drop(process);
        for child in String::from_utf8_lossy(&children).lines() {
            // It may have ended with its parent.
            let _ = kill(Pid::from_raw(child.parse().unwrap()), Signal::SIGKILL);
        }
    }

    pub async fn restart(&mut self) {
        self.kill();
        let settings = [
            format!("port={}", self.port),
            format!("hba_file={}", self.folder.path().join("hba.conf").display()),
            "listen_addresses=127.0.0.1 unix_socket_directories= ssl=on \
             ssl_cert_file=../server.crt ssl_key_file=../server.key"
                .into(),
            "dynamic_shared_memory_type=mmap shared_buffers=32MB".into(),
        ];
        eventually("Postgres", async || {
            // It exits if the children of the one before are still dying.
            if !self.process.as_mut().is_some_and(Process::is_running) {
                let settings = settings
                    .iter()
                    .flat_map(|line| line.split(' '))
                    .flat_map(|setting| ["-c", setting]);
                self.process = Some(Process::of(
                    self.command("postgres").args(["-D", "data"]).args(settings),
                ));
            }
            sqlx::PgConnection::connect(&self.url).await.is_ok()
        })
        .await;
    }

    pub async fn connect(&self) -> sqlx::PgConnection {
        sqlx::PgConnection::connect(&self.url).await.unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}
